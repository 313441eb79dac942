"""Report files: Parquet under metric=NAME/period=DATE/. Specified in docs/specification.md."""
