"""As cases.py, for programs that need a folder."""

import gzip
import os
import zipfile

from cases import WORDS, outcome, parts
from pyspark import SparkFiles
from pyspark.sql import SparkSession


def write(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return str(folder)


def case_text_splits(sc, folder):
    text = b"".join(b"%d%s\n" % (n, b"x" * (n % 5)) for n in range(40))
    path = write(folder / "splits", {"a.txt": text})
    return [sc.textFile(path, n).glom().map(len).collect() for n in (None, 1, 3, 7, 20)]


def case_text_as_people_save_it(sc, folder):
    contents = [b"\xef\xbb\xbfa\r\nb\rc\n\nd", b"", b"\n", b"caf\xe9 \xf0\x9f\x98\x80\n"]
    path = write(folder / "awkward", {f"{n}.txt": text for n, text in enumerate(contents)})
    lines = [parts(sc.textFile(f"{path}/{n}.txt", 1)) for n in range(len(contents))]
    return lines, sc.textFile(f"file://{path}/0.txt", use_unicode=False).collect()


def case_lists_globs_and_gzip(sc, folder):
    files = {"a.log": b"1\n", "b.log": b"2\n", "c.gz": gzip.compress(b"3\n4\n"), "_hidden": b"5\n"}
    path = write(folder / "mixed", files)
    patterns = [path, f"{path}/*.log", f"{path}/c.gz,{path}/a.log", f"{path}/{{a,b}}.lo?"]
    return [sorted(sc.textFile(pattern).collect()) for pattern in patterns]


def case_whole_and_binary_files(sc, folder):
    path = write(folder / "whole", {"a.bin": b"abcdef", "b.bin": b"gh\nij\n"})
    named = [sorted(read(path).collect()) for read in (sc.wholeTextFiles, sc.binaryFiles)]
    records = sorted(sc.binaryRecords(path, 3).collect())
    return repr(named).replace(path, "PATH"), records


def case_saving_text(sc, folder):
    plain, packed = folder / "plain", folder / "packed"
    rdd = sc.parallelize(["é", b"raw", 1.5, ("a", None)], 5)
    rdd.saveAsTextFile(str(plain))
    rdd.saveAsTextFile(str(packed), "org.apache.hadoop.io.compress.GzipCodec")
    return (
        [(file.name, file.read_bytes()) for file in sorted(plain.glob("[!.]*"))],
        [(file.name, gzip.decompress(file.read_bytes())) for file in sorted(packed.glob("part*"))],
        outcome(rdd.saveAsTextFile, str(plain)) != "None",
    )


def case_saving_pickles(sc, folder):
    sc.range(25).map(lambda n: (n, {"n": [n]})).saveAsPickleFile(str(folder / "pickles"), 4)
    return sorted(sc.pickleFile(str(folder / "pickles"), 3).collect())


def case_added_files(sc, folder):
    path = write(folder / "added", {"rate.txt": b"7", "added_module.py": b"OFFSET = 100\n"})
    with zipfile.ZipFile(folder / "bundle.zip", "w") as archive:
        archive.writestr("inner/more.txt", "3")
    sc.addFile(f"{path}/rate.txt")
    sc.addPyFile(f"{path}/added_module.py")
    sc.addArchive(str(folder / "bundle.zip"))
    sc.addFile(write(folder / "tree", {"leaf.txt": b"20"}), recursive=True)

    def total(_):
        import added_module

        found = [added_module.OFFSET]
        for name in ("rate.txt", "bundle.zip/inner/more.txt", "tree/leaf.txt"):
            with open(SparkFiles.get(name)) as file:
                found.append(int(file.read()))
        return found

    return total(0), sc.range(2).map(total).collect(), [*map(os.path.basename, sc.listArchives)]


def case_checkpoints(sc, folder):
    sc.setCheckpointDir(str(folder / "checkpoints"))
    reliable, local = sc.parallelize(WORDS).distinct(), sc.range(5).map(str)
    reliable.checkpoint()
    local.localCheckpoint()
    before = reliable.isCheckpointed(), reliable.getCheckpointFile(), local.isCheckpointed()
    answers = reliable.map(str.upper).collect(), local.collect()
    after = reliable.isCheckpointed(), local.isCheckpointed(), local.isLocallyCheckpointed()
    in_folder = reliable.getCheckpointFile().startswith(sc.getCheckpointDir())
    return before, answers, after, in_folder, reliable.collect(), local.getCheckpointFile()


def case_session_reads_text(sc, folder):
    path = write(folder / "session", {"a.txt": b"one two\nthree\n"})
    session = SparkSession.builder.appName("reader").getOrCreate()
    rows = session.read.text(path).rdd
    fields = rows.map(lambda row: (row[0], row.value, row["value"], row.asDict())).collect()
    return session.sparkContext is sc, rows.collect(), fields
