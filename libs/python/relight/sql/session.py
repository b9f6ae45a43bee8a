"""SparkSession, and the older names by which scripts get one."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from relight._jvm import setting_text
from relight._unsupported import RefusesTheRest
from relight.conf import SparkConf
from relight.context import SparkContext
from relight.rdd import RDD
from relight.sql._creation import Creation
from relight.sql._sources import BatchSource
from relight.sql.conf import RuntimeConfig
from relight.sql.dataframe import DataFrame
from relight.sql.reader import DataFrameReader
from relight.sql.types import LongType, StructField, StructType


class Builder(RefusesTheRest):
    def __init__(self) -> None:
        self._given: dict[str, str] = {}

    def config(
        self,
        key: str | None = None,
        value: Any = None,
        conf: SparkConf | None = None,
        *,
        map: dict[str, Any] | None = None,
    ) -> Self:
        pairs = conf.getAll() if conf else (map or {}).items()
        for name, setting in [*pairs, *([(key, value)] if key else [])]:
            self._given[name] = setting_text(setting)
        return self

    def master(self, master: str) -> Self:
        return self.config("spark.master", master)

    def appName(self, name: str) -> Self:
        return self.config("spark.app.name", name)

    def enableHiveSupport(self) -> Self:
        """Has no effect: there is no catalog of tables, with or without Hive."""
        return self

    def getOrCreate(self) -> SparkSession:
        context = SparkContext.getOrCreate(SparkConf().setAll(self._given.items()))
        session = SparkSession.getActiveSession() or SparkSession(context)
        for key, value in self._given.items():
            if key.startswith("spark.sql."):
                session.conf.set(key, value)
        return session


class _NewBuilder:
    def __get__(self, instance: object, owner: type) -> Builder:
        return Builder()


class SparkSession(RefusesTheRest):
    Builder = Builder
    builder = _NewBuilder()
    _latest: ClassVar[SparkSession | None] = None

    def __init__(self, sparkContext: SparkContext) -> None:
        self.sparkContext = self._sc = sparkContext
        running = SparkSession.getActiveSession()
        self.conf: RuntimeConfig = running.conf if running else RuntimeConfig(sparkContext)
        SparkSession._latest = self

    @classmethod
    def getActiveSession(cls) -> SparkSession | None:
        latest = SparkSession._latest
        return latest if latest and not latest.sparkContext._jobs.stopped else None

    @classmethod
    def active(cls) -> SparkSession:
        if not (session := cls.getActiveSession()):
            raise RuntimeError("no SparkSession is running")
        return session

    @property
    def _jsc(self) -> Any:
        return self.sparkContext._jsc

    @property
    def _jvm(self) -> Any:
        return self.sparkContext._jvm

    @property
    def version(self) -> str:
        return self.sparkContext.version

    @property
    def read(self) -> DataFrameReader:
        return DataFrameReader(self)

    def createDataFrame(
        self,
        data: Any,
        schema: Any = None,
        samplingRatio: float | None = None,
        verifySchema: bool = True,
    ) -> DataFrame:
        """From an RDD, a list, a DataFrame of pandas or a Table of Arrow.

        `schema` is a type, DDL, or the names of the columns. A value that does not fit its column
        is an error, whatever `verifySchema` is.
        """
        if isinstance(data, DataFrame):
            raise TypeError("the data is a DataFrame already")
        found, batches = Creation(self.sparkContext, self.conf, schema).make(data, samplingRatio)
        return DataFrame(self, found, BatchSource(batches))

    def range(
        self, start: int, end: int | None = None, step: int = 1, numPartitions: int | None = None
    ) -> DataFrame:
        """The numbers of Python's `range`, in the column `id`."""
        numbers = self.sparkContext.range(start, end, step, numPartitions).mapPartitions(zip)
        return self.createDataFrame(numbers, StructType([StructField("id", LongType(), False)]))

    def stop(self) -> None:
        self.sparkContext.stop()

    def _repr_html_(self) -> str:
        return self.sparkContext._repr_html_()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class SQLContext(RefusesTheRest):
    def __init__(
        self, sparkContext: SparkContext, sparkSession: SparkSession | None = None
    ) -> None:
        context = getattr(sparkContext, "sparkContext", sparkContext)  # Scripts pass a session too.
        self.sparkSession = sparkSession or SparkSession.getActiveSession() or SparkSession(context)
        self._sc = context
        self.createDataFrame = self.sparkSession.createDataFrame
        self.range = self.sparkSession.range
        self.setConf = self.sparkSession.conf.set
        self.getConf = self.sparkSession.conf.get

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> Self:
        return cls(sc)

    @property
    def read(self) -> DataFrameReader:
        return self.sparkSession.read


class HiveContext(SQLContext):
    pass


def _to_df(self: RDD[Any], schema: Any = None, sampleRatio: float | None = None) -> DataFrame:
    """createDataFrame of this RDD."""
    return SQLContext(self.context).createDataFrame(self, schema, sampleRatio)


# As in PySpark, RDDs know nothing of DataFrames until this module is imported.
RDD.toDF = _to_df
