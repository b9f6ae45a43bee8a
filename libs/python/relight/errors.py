"""Relight's exceptions, and PySpark's names for those that RDD programs catch."""


class Error(RuntimeError):
    """Something outside the program went wrong. The text names the cause and the place."""


class FatalError(Error):
    """Raised in a task, it fails the job at once, with no further attempt."""


class JobError(Error):
    """A job failed or was cancelled. The text holds the worker's traceback."""


class NotSupportedError(NotImplementedError):
    """The program reached a part of PySpark that lies outside its RDD API."""


PySparkException = Error
PySparkRuntimeError = RuntimeError
PySparkTypeError = TypeError
PySparkValueError = ValueError
PySparkNotImplementedError = NotImplementedError
PythonException = JobError
