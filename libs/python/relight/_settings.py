"""Checks a SparkConf against the table of Spark's settings, and turns it into Relight's."""

import os
import re
from collections.abc import Callable

from relight import _native
from relight._types import T
from relight.conf import SparkConf, system_properties
from relight.errors import Error

_LOCAL = re.compile(r"local(?:\[\s*(\*|[1-9]\d{0,8})\s*(?:,\s*([1-9]\d{0,8})\s*)?\])?")
_LOCAL_CLUSTER = re.compile(r"local-cluster\[\s*([1-9]\d{0,3})\s*,\s*([1-9]\d{0,3})\s*,\s*\d+\s*\]")
_SCHEME = "relight://"
_HADOOP = "spark.hadoop."


def _positive(text: str) -> int:
    if not 0 < int(text) < 2**31:
        raise ValueError("it must be a positive number")
    return int(text)


def parse_switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("it must be true or false")
    return text.lower() == "true"


def _zero_for_no_limit(text: str) -> int:
    return _native.parse_bytes(text) or 2**63


def _check_deploy_mode(text: str) -> None:
    if text != "client" and not (text == "cluster" and _native.runs_on_executor()):
        raise ValueError("only `relight submit --deploy-mode cluster` can move a driver")


#: For each of these settings, the field of _native.Settings that it sets, and its parser.
_COUNTERPARTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "spark.app.name": ("app_name", str),
    "spark.checkpoint.dir": ("checkpoint_dir", str),
    "spark.default.parallelism": ("default_parallelism", _positive),
    "spark.driver.maxResultSize": ("max_result_size", _zero_for_no_limit),
    "spark.speculation": ("speculation", parse_switch),
    "spark.task.maxFailures": ("max_failures", _positive),
    "spark.ui.showConsoleProgress": ("progress", parse_switch),
}


def value_of(conf: SparkConf, key: str, parse: Callable[[str], T], default: str = "") -> T:
    """The parsed value of a setting. A bad one raises a ValueError that names the setting."""
    text = conf.get(key, default)
    try:
        return parse(text.strip())
    except (ValueError, Error) as error:
        raise ValueError(f"{key} cannot be {text!r}: {error}") from None


def is_on(conf: SparkConf, key: str, default: str = "false") -> bool:
    return value_of(conf, key, parse_switch, default)


def _parse_compile_mode(text: str) -> str:
    if text.lower() not in ("true", "false", "always"):
        raise ValueError("it must be true, false or always")
    return text.lower()


def compile_mode(conf: SparkConf) -> str:
    default = os.environ.get("RELIGHT_COMPILE") or "true"
    return value_of(conf, "spark.relight.compile", _parse_compile_mode, default)


def check(key: str, value: str) -> None:
    """Raises a ValueError that names the setting, if it is refused."""
    try:
        _native.check_setting(os.fsencode(key), os.fsencode(value))
    except Error as error:
        raise ValueError(str(error)) from None


def is_honoured(key: str, value: str) -> bool:
    kind = _native.classify_setting(os.fsencode(key), os.fsencode(value))
    return kind == _native.SettingClass.honoured


def check_too_late(key: str, value: str, running: SparkConf) -> None:
    """For a setting that a running context cannot take: refuses it if a result depends on it."""
    check(key, value)
    changes_results = key.startswith((_HADOOP, "spark.executorEnv.AWS_"))
    is_new = value not in (running.get(key), system_properties.get(key))
    if is_honoured(key, value) and changes_results and is_new:
        raise ValueError(
            f"the setting {key} is refused: a running SparkContext cannot change it; "
            "give it to a new context"
        )


def add_submit_arguments(conf: SparkConf) -> None:
    """Notebooks give the flags of spark-submit in PYSPARK_SUBMIT_ARGS."""
    if arguments := os.environ.get("PYSPARK_SUBMIT_ARGS"):
        import shlex

        try:
            words = [os.fsencode(word) for word in shlex.split(arguments)]
            settings = _native.settings_of_submit_arguments(words)
        except (ValueError, Error) as error:
            raise ValueError(f"in PYSPARK_SUBMIT_ARGS, {error}") from None
        for key, value in settings.items():
            conf.setIfMissing(os.fsdecode(key), os.fsdecode(value))


def _choose_cluster(master: str, settings: _native.Settings) -> None:
    if local := _LOCAL.fullmatch(master):
        slots, failures = local.groups("1")
        settings.planner = ""
        settings.slots = _native.usable_cores() if slots == "*" else int(slots)
        settings.default_parallelism = settings.default_parallelism or settings.slots
        settings.max_failures = int(failures)
    elif cluster := _LOCAL_CLUSTER.fullmatch(master):
        settings.planner = ""
        settings.slots = int(cluster[1]) * int(cluster[2])
    elif master.startswith(_SCHEME):
        settings.planner = master.removeprefix(_SCHEME)
    elif not (master.startswith(("spark://", "k8s://", "yarn")) and settings.planner):
        raise ValueError(
            f"the master cannot be {master!r}: use local[N] or {_SCHEME}HOST:PORT; "
            "a Spark cluster's address stands for RELIGHT_PLANNER, if that is set"
        )


def with_s3(settings: _native.Settings, conf: SparkConf) -> _native.Settings:
    try:
        settings.set_s3({os.fsencode(key): os.fsencode(value) for key, value in conf.getAll()})
    except Error as error:
        raise ValueError(str(error)) from None
    return settings


def settings_from(conf: SparkConf) -> _native.Settings:
    """The RELIGHT_* variables, overridden by `conf`, which gets a master if it has none."""
    for key, value in conf.getAll():
        check(key, value)
    value_of(conf, "spark.submit.deployMode", _check_deploy_mode, "client")
    settings = with_s3(_native.Settings(), conf)
    if master := conf.get("spark.master"):
        _choose_cluster(master, settings)
    else:
        conf.setMaster(_SCHEME + settings.planner if settings.planner else "local[*]")
    encoded = {os.fsencode(key): os.fsencode(value) for key, value in conf.getAll()}
    try:
        settings.set_resources(encoded)
    except Error as error:
        raise ValueError(str(error)) from None
    for key, (field, parse) in _COUNTERPARTS.items():
        if conf.contains(key):
            setattr(settings, field, value_of(conf, key, parse))
    return settings
