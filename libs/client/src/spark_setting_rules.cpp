// The table of Spark's settings. The first row that names a setting decides.
#include <array>

#include "relight/client/spark_settings.hpp"

namespace relight::client {
namespace {

constexpr std::array spark_setting_rules{
    // The application and its jobs.
    SettingRule{
        SettingClass::honoured,
        "spark.master spark.app.name spark.submit.deployMode spark.default.parallelism "
        "spark.task.maxFailures spark.speculation spark.driver.maxResultSize "
        "spark.executor.memory spark.executorEnv.* spark.pyspark.python "
        "spark.pyspark.driver.python spark.files spark.archives spark.submit.pyFiles "
        "spark.checkpoint.dir spark.log.level spark.ui.showConsoleProgress spark.ui.enabled "
        "spark.driver.extraLibraryPath spark.relight.verbose spark.relight.compile "
        "spark.python.profile spark.python.profile.dump"},
    // Cores, memory and named resources.
    SettingRule{
        SettingClass::honoured,
        "spark.cores.max spark.task.cpus spark.executor.cores spark.executor.pyspark.memory "
        "spark.task.resource.*.amount spark.executor.resource.*.amount "
        "spark.worker.resource.*.amount spark.driver.resource.*.amount "
        "spark.*.resource.*.discoveryScript"},
    // Reading and saving.
    SettingRule{SettingClass::honoured,
                "spark.files.ignoreCorruptFiles spark.files.ignoreMissingFiles "
                "spark.sql.files.ignoreCorruptFiles spark.sql.files.ignoreMissingFiles"},
    SettingRule{SettingClass::honoured,
                "spark.hadoop.validateOutputSpecs spark.hadoop.textinputformat.record.delimiter "
                "spark.hadoop.mapred.output.compress spark.hadoop.mapred.output.compression.codec "
                "spark.hadoop.mapreduce.output.fileoutputformat.compress "
                "spark.hadoop.mapreduce.output.fileoutputformat.compress.codec "
                "spark.hadoop.mapreduce.input.fileinputformat.split.minsize "
                "spark.hadoop.mapreduce.input.fileinputformat.split.maxsize "
                "spark.hadoop.mapred.min.split.size spark.hadoop.mapred.max.split.size"},
    // DataFrames.
    SettingRule{SettingClass::honoured,
                "spark.sql.session.timeZone spark.sql.caseSensitive spark.sql.sources.default "
                "spark.sql.sources.partitionOverwriteMode "
                "spark.sql.sources.partitionColumnTypeInference.enabled "
                "spark.sql.files.maxPartitionBytes spark.sql.files.maxRecordsPerFile "
                "spark.sql.parquet.mergeSchema spark.sql.parquet.compression.codec "
                "spark.sql.parquet.binaryAsString spark.sql.parquet.inferTimestampNTZ.enabled "
                "spark.sql.parquet.outputTimestampType "
                "spark.sql.parquet.datetimeRebaseModeInRead "
                "spark.sql.parquet.int96RebaseModeInRead spark.sql.columnNameOfCorruptRecord "
                "spark.sql.jsonGenerator.ignoreNullFields "
                "spark.sql.pyspark.inferNestedDictAsStruct.enabled "
                "spark.sql.execution.arrow.maxRecordsPerBatch spark.sql.legacy.timeParserPolicy "
                "spark.sql.execution.arrow.pyspark.enabled"},
    // S3.
    SettingRule{SettingClass::honoured,
                "spark.hadoop.fs.s3a.endpoint spark.hadoop.fs.s3a.endpoint.region "
                "spark.hadoop.fs.s3a.connection.ssl.enabled spark.hadoop.fs.s3a.path.style.access "
                "spark.hadoop.fs.s3a.access.key spark.hadoop.fs.s3a.secret.key "
                "spark.hadoop.fs.s3a.session.token spark.hadoop.fs.s3a.aws.credentials.provider "
                "spark.hadoop.fs.s3.awsAccessKeyId spark.hadoop.fs.s3.awsSecretAccessKey "
                "spark.hadoop.fs.s3n.awsAccessKeyId spark.hadoop.fs.s3n.awsSecretAccessKey"},

    SettingRule{SettingClass::refused, "spark.hadoop.fs.defaultFS spark.hadoop.fs.default.name",
                "a path without a scheme is always local; write s3a:// paths in full", "file:*"},
    SettingRule{SettingClass::refused,
                "spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive "
                "spark.hadoop.mapred.input.dir.recursive",
                "subdirectories are always read; name the files with a glob instead", "true"},
    SettingRule{SettingClass::refused, "spark.hadoopRDD.ignoreEmptySplits",
                "an empty file never gets a partition", "true"},
    SettingRule{SettingClass::refused,
                "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs",
                "every save writes _SUCCESS", "true"},
    SettingRule{SettingClass::refused,
                "spark.hadoop.fs.s3a.encryption.* spark.hadoop.fs.s3a.server-side-encryption* "
                "spark.hadoop.fs.s3a.acl.default spark.hadoop.fs.s3a.create.storage.class",
                "objects get the bucket's defaults; set this on the bucket", ""},
    SettingRule{SettingClass::refused,
                "spark.hadoop.fs.s3a.assumed.role.* spark.hadoop.fs.s3a.delegation.token.* "
                "spark.hadoop.fs.s3a.security.credential.provider.path "
                "spark.hadoop.hadoop.security.credential.provider.path",
                "give keys as spark.hadoop.fs.s3a.access.key, secret.key and session.token", ""},
    SettingRule{SettingClass::refused, "spark.hadoop.fs.s3a.proxy.*",
                "set https_proxy for the driver and the executors instead", ""},
    SettingRule{SettingClass::refused,
                "spark.hadoop.fs.s3a.endpoint.fips spark.hadoop.fs.s3a.requester.pays.enabled",
                "Relight's S3 client lacks this feature", "false"},
    SettingRule{SettingClass::refused,
                "spark.hadoop.parquet.crypto.* spark.hadoop.parquet.encryption.*",
                "Parquet files are not encrypted; encrypt the disk or the bucket", ""},
    SettingRule{SettingClass::refused, "spark.sql.timestampType",
                "name the type timestamp_ntz in a schema instead", "TIMESTAMP_LTZ"},
    SettingRule{SettingClass::refused,
                "spark.sql.legacy.parquet.nanosAsLong spark.sql.parquet.fieldId.read.enabled",
                "Parquet's columns are found by name, and have the types of today's Spark",
                "false"},
    SettingRule{SettingClass::refused, "spark.io.encryption.enabled",
                "shuffle and spill files are not encrypted; use an encrypted disk", "false"},
    SettingRule{SettingClass::refused,
                "spark.remote spark.python.worker.module spark.python.daemon.module",
                "Relight has its own driver and workers", ""},
    SettingRule{SettingClass::refused,
                "spark.driver.extraJavaOptions spark.driver.defaultJavaOptions "
                "spark.executor.extraJavaOptions spark.executor.defaultJavaOptions",
                "there is no JVM, so give its -Dspark.hadoop and -Daws options as Spark settings",
                "!(*-D@(spark.hadoop.|aws.@(accessKeyId|secret|session|region|endpoint))*)"},
    SettingRule{SettingClass::refused,
                "aws.accessKeyId aws.secret* aws.sessionToken aws.region aws.endpointUrl*",
                "there is no JVM, so use the spark.hadoop.fs.s3a settings"},

    // Which Java classes do the work.
    SettingRule{SettingClass::harmless,
                "spark.hadoop.fs.*.impl spark.hadoop.fs.*.impl.disable.cache "
                "spark.hadoop.io.compression.codecs spark.hadoop.cloneConf "
                "spark.hadoop.com.amazonaws.services.s3.enableV4 "
                "spark.hadoop.fs.s3a.signing-algorithm"},
    // How output is committed.
    SettingRule{SettingClass::harmless,
                "spark.hadoop.mapreduce.fileoutputcommitter.* "
                "spark.hadoop.mapreduce.outputcommitter.factory.* "
                "spark.hadoop.mapreduce.manifest.committer.* "
                "spark.hadoop.mapred.output.committer.class spark.hadoop.fs.s3a.committer.* "
                "spark.hadoop.fs.s3a.directory.marker.retention"},
    // Connections, buffers and retries of Hadoop's S3 client.
    SettingRule{
        SettingClass::harmless,
        "spark.hadoop.fs.s3a.connection.* spark.hadoop.fs.s3a.socket.* "
        "spark.hadoop.fs.s3a.ssl.channel.mode spark.hadoop.fs.s3a.attempts.maximum "
        "spark.hadoop.fs.s3a.retry.* spark.hadoop.fs.s3a.threads.* "
        "spark.hadoop.fs.s3a.max.total.tasks spark.hadoop.fs.s3a.executor.capacity "
        "spark.hadoop.fs.s3a.fast.* spark.hadoop.fs.s3a.multipart.* "
        "spark.hadoop.fs.s3*.buffer.dir spark.hadoop.fs.s3a.readahead.range "
        "spark.hadoop.fs.s3a.experimental.* spark.hadoop.fs.s3a.input.* "
        "spark.hadoop.fs.s3a.prefetch.* spark.hadoop.fs.s3a.vectored.* "
        "spark.hadoop.fs.s3a.paging.maximum spark.hadoop.fs.s3a.list.version "
        "spark.hadoop.fs.s3a.multiobjectdelete.enable spark.hadoop.fs.s3a.bulk.delete.page.size "
        "spark.hadoop.fs.s3a.change.detection.* spark.hadoop.fs.s3a.checksum.validation "
        "spark.hadoop.fs.s3a.bucket.probe spark.hadoop.fs.s3a.create.performance "
        "spark.hadoop.fs.s3a.performance.flags spark.hadoop.fs.s3a.downgrade.syncable.exceptions "
        "spark.hadoop.fs.s3a.user.agent.prefix spark.hadoop.fs.s3a.audit.* "
        "spark.hadoop.fs.s3.maxRetries spark.hadoop.fs.s3.maxConnections "
        "spark.hadoop.fs.s3n.multipart.*"},
    // The locality of splits, the sizes of blocks and buffers, and how hard to compress.
    SettingRule{SettingClass::harmless,
                "spark.hadoop.mapreduce.input.fileinputformat.split.minsize.per.* "
                "spark.hadoop.mapreduce.input.fileinputformat.list-status.num-threads "
                "spark.hadoop.mapred.min.split.size.per.* spark.hadoop.fs.*.block.size "
                "spark.hadoop.io.file.buffer.size spark.hadoop.hadoop.tmp.dir "
                "spark.hadoop.zlib.compress.level spark.hadoop.io.compression.codec.*"},
    // MapReduce, and storage and formats that Relight refuses where a program uses them.
    SettingRule{SettingClass::harmless,
                "spark.hadoop.mapreduce.map.* spark.hadoop.mapreduce.reduce.* "
                "spark.hadoop.mapreduce.task.timeout spark.hadoop.mapreduce.job.queuename "
                "spark.hadoop.mapred.output.compression.type "
                "spark.hadoop.mapreduce.output.fileoutputformat.compress.type spark.hadoop.yarn.* "
                "spark.hadoop.dfs.* spark.hadoop.fs.gs.* spark.hadoop.google.cloud.* "
                "spark.hadoop.fs.azure.* spark.hadoop.hive.* spark.hadoop.javax.jdo.* "
                "spark.hadoop.datanucleus.* spark.hadoop.parquet.* spark.hadoop.orc.* "
                "spark.hadoop.avro.* spark.hadoop.spark.sql.*"},
};

}  // namespace

std::span<const SettingRule> setting_rules() { return spark_setting_rules; }

}  // namespace relight::client
