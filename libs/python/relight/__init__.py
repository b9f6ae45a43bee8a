"""PySpark's RDD API on Relight, with no JVM."""

from relight._native import Row
from relight._native import version as __version__
from relight.accumulators import Accumulator, AccumulatorParam
from relight.broadcast import Broadcast
from relight.conf import SparkConf
from relight.context import SparkContext
from relight.errors import JobError, NotSupportedError
from relight.files import SparkFiles
from relight.profiler import BasicProfiler, Profiler
from relight.rdd import RDD, RDDBarrier
from relight.resource import ResourceInformation, ResourceProfile
from relight.resultiterable import ResultIterable
from relight.serializers import CPickleSerializer, MarshalSerializer
from relight.statcounter import StatCounter
from relight.status import SparkJobInfo, SparkStageInfo, StatusTracker
from relight.storagelevel import StorageLevel
from relight.taskcontext import BarrierTaskContext, BarrierTaskInfo, TaskContext
from relight.util import InheritableThread, inheritable_thread_target, keyword_only, since

__all__ = [
    "RDD",
    "Accumulator",
    "AccumulatorParam",
    "BarrierTaskContext",
    "BarrierTaskInfo",
    "BasicProfiler",
    "Broadcast",
    "CPickleSerializer",
    "InheritableThread",
    "JobError",
    "MarshalSerializer",
    "NotSupportedError",
    "Profiler",
    "RDDBarrier",
    "ResourceInformation",
    "ResourceProfile",
    "ResultIterable",
    "Row",
    "SparkConf",
    "SparkContext",
    "SparkFiles",
    "SparkJobInfo",
    "SparkStageInfo",
    "StatCounter",
    "StatusTracker",
    "StorageLevel",
    "TaskContext",
    "__version__",
    "inheritable_thread_target",
    "keyword_only",
    "since",
]
