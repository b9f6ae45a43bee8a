"""The cases of pyspark_operations.py on DataFrames."""

from operator import itemgetter
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from operations_case import Case, checksum, records, total
from operations_data import PARTITIONS, PRICES, SCHEMA


def free(table: DataFrame) -> int:
    """The job that ends a transformation: it looks at every row, and keeps a few."""
    return sum(row.id for row in table.where("price < 0.005").collect())


def of_free(records: int) -> int:
    return sum(range(0, records, PRICES))


def read(form: str) -> Case:
    return Case(lambda spark, saved: free(spark.read.load(saved[form], form, SCHEMA)), of_free)


def write(form: str, *partition_by: str) -> Case:
    def save(spark: SparkSession, table: DataFrame, new_path: str) -> Any:
        table.write.save(new_path, form, partitionBy=list(partition_by) or None)
        return spark, new_path

    return Case(save, of_free, lambda saved: free(saved[0].read.load(saved[1], form, SCHEMA)))


def cached(table: DataFrame) -> int:
    table.cache().count()
    found = free(table)
    table.unpersist()
    return found


TABLES = {
    "read.parquet": read("parquet"),
    "read.csv": read("csv"),
    "read.json": read("json"),
    "read.csv inferring": Case(
        lambda spark, saved: free(
            spark.read.csv(saved["csv"], inferSchema=True).toDF("id", "shop", "price")
        ),
        of_free,
    ),
    "read.json inferring": Case(lambda spark, saved: free(spark.read.json(saved["json"])), of_free),
    "read.text": Case(
        lambda spark, text: spark.read.text(text).where(f"value = '{7:15}'").count(), lambda: 1
    ),
    "write.parquet": write("parquet"),
    "write.parquet partitioned": write("parquet", "shop"),
    "write.csv": write("csv"),
    "write.json": write("json"),
    "write.text": Case(
        lambda spark, table, new_path: (
            table.select("shop").write.text(new_path) or (spark, new_path)
        ),
        records,
        lambda saved: saved[0].read.text(saved[1]).count(),
    ),
    "spark.range": Case(
        lambda spark, records: spark.range(records).where("id >= 10").count(),
        lambda records: records - 10,
    ),
    "toDF": Case(lambda rows: free(rows.toDF(SCHEMA)), of_free),
    "createDataFrame list": Case(
        lambda spark, row_list: free(spark.createDataFrame(row_list, SCHEMA)), of_free
    ),
    "createDataFrame pandas": Case(
        lambda spark, pandas_table: free(spark.createDataFrame(pandas_table)), of_free
    ),
    "df.where": Case(lambda table: free(table), of_free),
    "df.select": Case(lambda table: free(table.select("price", "id")), of_free),
    # A filter would be moved ahead of the shuffle.
    "df.repartition": Case(lambda table: cached(table.repartition(PARTITIONS)), of_free),
    "df.coalesce": Case(lambda table: free(table.coalesce(2)), of_free),
    "df.cache": Case(lambda table: cached(table.select("price", "shop", "id")), of_free),
    "df.rdd": Case(lambda table: checksum(table.rdd, itemgetter(0)), total),
    "df.mapInArrow": Case(lambda table: free(table.mapInArrow(lambda each: each, SCHEMA)), of_free),
    "df.mapInPandas": Case(
        lambda table: free(table.mapInPandas(lambda each: each, SCHEMA)), of_free
    ),
    "df.count": Case(lambda table: table.count(), records),
    "df.take": Case(lambda table: [row.id for row in table.take(100)], lambda: list(range(100))),
    "df.collect": Case(lambda table: table.collect(), total, lambda got: sum(r.id for r in got)),
    "df.toArrow": Case(
        lambda table: table.toArrow(), total, lambda got: got["id"].to_numpy().sum()
    ),
    "df.toPandas": Case(lambda table: table.toPandas(), total, lambda got: got["id"].sum()),
}
