"""The Spark engine: the local engine's shard functions, with Spark to read, partition, sum and join."""

from rebuy.support.extras import require_extra

require_extra("spark", "pyspark", "pyarrow")

from rebuy.spark.api import features, fit, read_events, run, score  # noqa: E402

__all__ = ["features", "fit", "read_events", "run", "score"]
