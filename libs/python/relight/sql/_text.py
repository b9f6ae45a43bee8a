"""CSV, JSON and text: PySpark's options and schema inference. The extension parses and formats."""

from __future__ import annotations

import codecs
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from relight import _native
from relight._native import Batch, Compression
from relight.errors import AnalysisException, Error, FatalError, NotSupportedError
from relight.rdd import RDD
from relight.sql import _zones
from relight.sql import types as t
from relight.sql._conditions import Condition
from relight.sql._files import Listing, Piece
from relight.sql._options import Options
from relight.sql._schemas import NativeType, all_types, from_native, to_native
from relight.sql._sources import then
from relight.sql.conf import RuntimeConfig

#: Both in the order of the extension's enums.
FORMATS = ("text", "csv", "json")
_MODES = ("permissive", "dropmalformed", "failfast")

#: For each of PySpark's options, the member of the extension's TextOptions that it sets.
_CSV_SWITCHES = {
    "header": "header",
    "ignoreLeadingWhiteSpace": "trim_start",
    "ignoreTrailingWhiteSpace": "trim_end",
    "preferDate": "infer_dates",
    "quoteAll": "quote_all",
    "escapeQuotes": "escape_quotes",
}
_CSV_TEXTS = {
    "nullValue": "null_value",
    "emptyValue": "empty_value",
    "nanValue": "nan_value",
    "positiveInf": "positive_infinity",
    "negativeInf": "negative_infinity",
}
_JSON_SWITCHES = {
    "allowComments": "comments",
    "allowUnquotedFieldNames": "unquoted_names",
    "allowSingleQuotes": "single_quotes",
    "allowNumericLeadingZero": "leading_zeros",
    "allowNumericLeadingZeros": "leading_zeros",
    "allowBackslashEscapingAnyCharacter": "any_escape",
    "allowUnquotedControlChars": "control_characters",
    "allowNonNumericNumbers": "non_numbers",
    "primitivesAsString": "primitives_as_text",
    "prefersDecimal": "prefer_decimals",
    "inferTimestamp": "infer_timestamps",
    "ignoreNullFields": "omit_nulls",
}
_PATTERNS = {
    "dateFormat": "date",
    "timestampFormat": "timestamp",
    "timestampNTZFormat": "timestamp_ntz",
}
_ESCAPES = {
    "\\t": "\t",
    "\\r": "\r",
    "\\b": "\b",
    "\\f": "\f",
    '\\"': '"',
    "\\'": "'",
    "\\\\": "\\",
}
_SAMPLE_RECORDS = 20
_BY_POSITION = "as in Spark, columns go by position"


def _warn(text: str) -> None:
    print("warning:", text, file=sys.stderr)


def _delimiter(text: str) -> str:
    if not text:
        raise ValueError("it is empty")
    return _ESCAPES.get(text) or text.replace("\\t", "\t").replace("\\u0000", "\0")


def _character(text: str) -> int:
    if len(text) > 1 or not text.isascii():
        raise ValueError("it must be one ASCII character")
    return ord(text) if text else 0


def _encoding(options: Options) -> str:
    name = "charset" if "charset" in options and "encoding" not in options else "encoding"
    encoding = options.parsed(name, codecs.lookup, "utf-8").name.removesuffix("-sig")
    decode = codecs.getincrementaldecoder(encoding)("replace").decode
    keeps_ascii = "a,\n".encode(encoding) == b"a,\n"
    if encoding != "utf-8" and not (keeps_ascii and all(decode(bytes([b])) for b in range(256))):
        raise NotSupportedError(
            f"the encoding {encoding} is not supported, but only UTF-8 and those of one byte for "
            f"each character; convert with `iconv -f {encoding} -t utf-8`"
        )
    return encoding


class _Format:
    def __init__(self, name: str, options: Options, conf: RuntimeConfig, **defaults: Any) -> None:
        self.name = name
        self._zone = options.text("timeZone", conf._zone)
        self._encoding = "utf-8" if name == "text" else _encoding(options)
        if "lineSep" in options and not options.text("lineSep"):
            raise ValueError("lineSep cannot be empty")
        options.refuse("locale", "en-US", "en", "en_US")
        self._values = values = defaults | {"format": FORMATS.index(name)}
        values["line_separator"] = options.text("lineSep")
        values["lenient"] = conf.get("spark.sql.legacy.timeParserPolicy").upper() == "LEGACY"
        switches = {"csv": _CSV_SWITCHES, "json": _JSON_SWITCHES}.get(name, {})
        values |= {to: options.is_on(o) for o, to in switches.items() if o in options}
        values |= {
            to: options.text(o) for o, to in (_PATTERNS | _CSV_TEXTS).items() if o in options
        }
        if name == "csv":
            option = "sep" if "sep" in options else "delimiter"
            values["delimiter"] = options.parsed(option, _delimiter, ",")
            for option, default in (("quote", '"'), ("escape", "\\"), ("comment", "")):
                values[option] = options.parsed(option, _character, default)
            options.refuse("charToEscapeQuoteEscaping", options.text("escape", "\\"))
            options.refuse("unescapedQuoteHandling", "STOP_AT_DELIMITER")
        try:
            self._native()
        except Error as error:
            raise ValueError(str(error)) from None

    def _native(self, **more: Any) -> _native.TextOptions:
        return _native.TextOptions(self._values | {"zone": _zones.offsets(self._zone)} | more)

    def check(self, schema: t.StructType) -> None:
        if self.name == "text" and [type(f.dataType) for f in schema] != [t.StringType]:
            raise AnalysisException(f"text has one column of strings, not {schema.simpleString()}")
        for field in schema:
            if not all(map(self._has_type, all_types(field.dataType))):
                raise AnalysisException(
                    f"column {field.name!r} is of type {field.dataType.simpleString()}, which "
                    f"{self.name.upper()} cannot hold"
                )

    def _has_type(self, data_type: t.DataType) -> bool:
        return self.name == "json" or isinstance(data_type, t.AtomicType | t.NullType)


class TextReader(_Format):
    has_footers = False

    def __init__(self, name: str, options: Options, conf: RuntimeConfig) -> None:
        default = conf.get("spark.sql.columnNameOfCorruptRecord")
        self._corrupt = options.text("columnNameOfCorruptRecord", default)
        self._mode = options.choice("mode", _MODES, "permissive") if name != "text" else _MODES[0]
        self.can_cut_files = not options.is_on("wholetext" if name == "text" else "multiLine")
        self._names = conf._names
        self._infer = name == "json" or options.is_on("inferSchema")
        self._drop_nulls = name == "json" and options.is_on("dropFieldIfAllNull")
        self._enforce_schema = options.is_on("enforceSchema", True)
        #: The header that the names of the columns came from.
        self._header: list[str] | None = None
        options.refuse("singleVariantColumn")
        modes = {"mode": _MODES.index(self._mode), "multi_line": not self.can_cut_files}
        modes["warn_of_malformed"] = self._warns = "mode" not in options
        super().__init__(name, options, conf, corrupt_column=self._corrupt, **modes)
        if self._encoding != "utf-8":
            upper = bytes(range(128, 256)).decode(self._encoding, "replace")
            self._values["upper_characters"] = list(upper)

    def _has_type(self, data_type: t.DataType) -> bool:
        if isinstance(data_type, t.MapType) and not isinstance(data_type.keyType, t.StringType):
            return False
        return super()._has_type(data_type) and not isinstance(data_type, t.DayTimeIntervalType)

    def check(self, schema: t.StructType) -> None:
        super().check(schema)
        if self._corrupt in schema.names and schema[self._corrupt].dataType != t.StringType():
            raise AnalysisException(
                f"the column for corrupt records, {self._corrupt}, must be a string"
            )

    def infer_schema(self, listing: Listing) -> t.StructType:
        if self.name == "text":
            return t.StructType([t.StructField("value", t.StringType())])
        schema = self._schema_of(self._top_of(listing), lambda: listing.pieces(self))
        if self.name == "json" and schema.names == [self._corrupt]:
            advice = "; if its objects span lines, set multiLine=True" * self.can_cut_files
            _warn(f"{listing.name} has no well-formed record{advice}")
        elif self.name == "json" and self._corrupt in schema.names and self._warns:
            _warn(f"{listing.name} has malformed records, which are in the column {self._corrupt}")
        return schema

    def look_at(self, listing: Listing, given: t.StructType) -> None:
        with suppress(Error):  # The job will report it.
            top = self._top_of(listing)
            header = [*map(self._names.key, top[0][1])] if top else []
            wanted = [self._names.key(name) for name in given.names if name != self._corrupt]
            shared = set(header) & set(wanted) if self._values.get("header") else set()
            if self._enforce_schema and any(header.index(n) != wanted.index(n) for n in shared):
                _warn(f"{listing.name} has the header {top[0][1]!r:.300}; {_BY_POSITION}")

    def _top_of(self, listing: Listing) -> list[tuple[bytes, list[str]]]:
        """The first records of the first CSV file that has any."""
        for file in listing.table.files if self.name == "csv" else ():
            if top := self._native().first_records((file, 0, file.size), _SAMPLE_RECORDS):
                self._warn_of_layout(file.path, [fields for _, fields in top])
                return top
        return []

    def _schema_of(
        self, top: list[tuple[bytes, list[str]]], sources: Callable[[], RDD[Any]]
    ) -> t.StructType:
        """`top` has the first records of CSV, and each of `sources` is for TextOptions.infer."""
        has_header = bool(top and self._values.get("header"))
        parts = (
            sources()._run(self._infer_part, top[0][0] * has_header if top else b"")
            if self._infer
            else []
        )
        found = _without_nulls(from_native(_native.widen(parts)), self._drop_nulls)
        fields = found.fields if isinstance(found, t.StructType) else []
        if self.name == "json":
            return t.StructType(fields)
        first = top[0][1] if top else []
        self._header = first if has_header else None
        types = chain((field.dataType for field in fields), [t.StringType()] * len(first))
        return t.StructType(map(t.StructField, self._column_names(first, has_header), types))

    def _infer_part(self, header: bytes, sources: Iterable[Any]) -> list[NativeType]:
        return [_native.widen(map(self._native(header_line=header).infer, sources))]

    def _column_names(self, first: list[str], is_header: bool) -> Iterator[str]:
        counts = Counter(map(self._names.key, first))
        for index, name in enumerate(first):
            if not is_header or name in ("", self._values.get("null_value")):
                yield f"_c{index}"
            else:
                yield name + str(index) * (counts[self._names.key(name)] > 1)

    def _warn_of_layout(self, path: str, records: list[list[str]]) -> None:
        """Spark's defaults hold, but where they are likely to misread a file, this says why."""
        first, filled = records[0], [sum(map(bool, record)) for record in records]
        is_odd = self._values.get("header") or len(first) == 1
        others = [mark for mark in ";\t|," if len(first) == 1 and mark in first[0]]
        if "".join(first).startswith("sep="):
            cause = "starts with Excel's line sep=; remove it, and give the option sep"
        elif self._encoding == "utf-8" and any("\ufffd" in field for field in chain(*records)):
            cause = "seems not to be UTF-8; say what it is, as with encoding='windows-1252'"
        elif len(records) > 1 and others and all(others[0] in "".join(r) for r in records[1:]):
            cause = f"seems to be separated by {others[0]!r}; say so with the option sep"
        elif is_odd and first[0] and filled[0] == 1 and sum(count > 1 for count in filled) > 1:
            cause = f"seems to have a title, {''.join(first)!r:.80}, above its rows; remove it"
        elif not self._values.get("trim_start") and all(
            len(record) > 1 and all(field.startswith(" ") for field in record[1:])
            for record in records[:2]
        ):
            cause = "has a space after each separator; set ignoreLeadingWhiteSpace=True"
        elif self._values["escape"] != self._values["quote"] and any(
            field.startswith('"') and '""' in field for field in chain(*records)
        ):
            cause = """seems to double the quotes in its fields; say so with escape='"'"""
        else:
            return
        _warn(f"{path} {cause}")

    def read_rdd(
        self, lines: RDD[Any], given: t.StructType | None
    ) -> tuple[t.StructType, RDD[Batch]]:
        """The schema and the batches of an RDD of strings."""
        top = []
        if self.name == "csv" and (given is None or self._values.get("header")):
            top = then(lines, self._first_record).take(1)
        schema = given or self._schema_of(top, lambda: then(lines, _as_one_source))
        self.check(schema := schema.toNullable())
        header = top[0][0] if top and self._values.get("header") else b""
        return schema, then(lines, self._read_lines, to_native(schema), header)

    def _first_record(self, lines: Iterable[Any]) -> list[tuple[bytes, list[str]]]:
        return self._native().first_records(iter(lines), 1)

    def _read_lines(self, row: NativeType, header: bytes, lines: Iterable[Any]) -> Iterator[Batch]:
        return self._native(header_line=header).read(iter(lines), row)

    def read(
        self, piece: Piece, schema: t.StructType, used: set[int], condition: Condition | None
    ) -> Iterable[Batch]:
        options = self._native()
        if self._values.get("header") and piece[1] == 0:
            self._check_header(options, piece, schema)
        # Whether a record is malformed depends on all its columns, whichever are selected.
        if self._mode == "permissive" and not any(
            schema.fields[at].name == self._corrupt for at in used
        ):
            schema = t.StructType(
                field if index in used else t.StructField(field.name, t.NullType())
                for index, field in enumerate(schema)
            )
        return options.read(piece, to_native(schema))

    def _check_header(
        self, options: _native.TextOptions, piece: Piece, schema: t.StructType
    ) -> None:
        if self._enforce_schema and self._header is None:
            return
        wanted = self._header or [name for name in schema.names if name != self._corrupt]
        for _, found in options.first_records(piece, 1):
            if [*map(self._names.key, found)] != [*map(self._names.key, wanted)]:
                problem = f"{piece[0].path} has the header {found!r:.300}, not {wanted!r:.300}"
                if not self._enforce_schema:
                    raise FatalError(problem)
                _warn(f"{problem}; {_BY_POSITION}")


def _as_one_source(lines: Iterable[Any]) -> list[Iterator[Any]]:
    return [iter(lines)]


def _without_nulls(data_type: t.DataType, drop: bool) -> t.DataType | None:
    """Makes a string of what was always null, or drops it. A struct without fields is dropped."""
    if isinstance(data_type, t.ArrayType):
        element = _without_nulls(data_type.elementType, drop)
        return None if element is None else t.ArrayType(element)
    if isinstance(data_type, t.StructType):
        kept = ((field.name, _without_nulls(field.dataType, drop)) for field in data_type)
        return (
            t.StructType(t.StructField(n, type_) for n, type_ in kept if type_ is not None) or None
        )
    if isinstance(data_type, t.NullType):
        return None if drop else t.StringType()
    return data_type


class TextWriter(_Format):
    def __init__(
        self, name: str, schema: t.StructType, options: Options, conf: RuntimeConfig
    ) -> None:
        quote = options.text("quote", '"').strip("\0")
        defaults = {
            "timestamp": "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
            "timestamp_ntz": "yyyy-MM-dd'T'HH:mm:ss.SSS",
            "omit_nulls": conf._is_on("spark.sql.jsonGenerator.ignoreNullFields"),
        }
        super().__init__(
            name, options, conf, trim_start=True, trim_end=True, empty_value=quote * 2, **defaults
        )
        self.check(schema)
        self._schema = schema
        self.extension = "." + options.text("extension", "txt" if name == "text" else name)
        if not self.extension[1:].isalnum():
            raise ValueError(f"extension cannot be {self.extension[1:]!r}: it must be letters")
        codecs = {"uncompressed": Compression.none, **Compression.__members__}
        option = "compression" if "compression" in options else "codec"
        named = options.text(option, "none").rpartition(".")[2].lower().removesuffix("codec")
        options.update({option: {"zstandard": "zstd", "default": "deflate"}.get(named, named)})
        self.compression = codecs[options.choice(option, codecs, "none")]

    def _has_type(self, data_type: t.DataType) -> bool:
        is_csv_binary = self.name == "csv" and isinstance(data_type, t.BinaryType)
        return super()._has_type(data_type) and not is_csv_binary

    def write(self, batches: Iterable[Batch], out: Callable[[Any], None]) -> None:
        options, row = self._native(), to_native(self._schema)
        texts: Iterable[bytes] = (options.write(row, batch) for batch in batches)
        if self._values.get("header"):
            names = self._schema.names
            row_of_names = to_native(t.StructType(t.StructField(n, t.StringType()) for n in names))
            (header,) = _native.batches_of(row_of_names, None, [names])
            texts = chain([options.write(row_of_names, header)], texts)
        for text in texts:
            try:
                out(text if self._encoding == "utf-8" else text.decode().encode(self._encoding))
            except UnicodeError as error:
                raise FatalError(f"cannot write the rows in {self._encoding}: {error}") from None
