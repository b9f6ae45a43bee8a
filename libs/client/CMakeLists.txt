# The state machine alone, which the simulator also runs. Its include path also gives the command the
# headers of src/, which name wire types and so are not installed.
relight_library(driver src/accumulator_ledger.cpp src/driver.cpp src/job_results.cpp
  LINK relight_wire)
target_include_directories(relight_driver PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/src>)

relight_library(client
  src/checkpoint_folder.cpp
  src/accumulators.cpp src/blob_registry.cpp src/checkpoint_store.cpp
  src/checkpoints.cpp src/connection.cpp src/describe_lineage.cpp src/embedded_cluster.cpp
  src/jobs.cpp src/lineage_node.cpp src/node_factory.cpp src/program.cpp src/session.cpp
  src/packing.cpp src/partitioning.cpp src/settings.cpp src/store_client.cpp src/terminal.cpp
  src/spark_setting_rules.cpp src/spark_settings.cpp src/submit_flags.cpp src/properties.cpp
  src/resource_settings.cpp src/task_resources.cpp
  src/executor_routes.cpp src/transfers.cpp
  LINK relight_core relight_engine
  PRIVATE relight_bus relight_driver relight_io relight_supervisor relight_transfer)
