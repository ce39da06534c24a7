"""Compare locating methods on a site's own data."""

from rayfix.evaluation.comparison import evaluate
from rayfix.evaluation.evaluation import Evaluation

__all__ = ["Evaluation", "evaluate"]
