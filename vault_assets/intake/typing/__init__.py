"""The third stage: type. Rows of text become rows of the declared types, in a Parquet file for each delivered file."""
