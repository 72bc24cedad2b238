"""A pool too large for one machine: a folder of Parquet files, worked through on Ray. The project holds a sample."""
