"""Classifiers with scikit-learn's manners, for use on any table."""

from rebuy.models import svm  # noqa: F401  (a saved model finds only the parts that have been imported)
from rebuy.models.blending import BlendingClassifier
from rebuy.models.deep import perceptron  # noqa: F401
from rebuy.models.deep.dabigru import DABiGRUClassifier
from rebuy.models.deep.deepgbm import DeepGBMClassifier
from rebuy.models.deep_catboost import DeepCatBoostClassifier
from rebuy.models.ffm import FFMClassifier
from rebuy.models.sampling import SubTimeUnderSampler
from rebuy.models.stacking import VoteStackingClassifier

__all__ = [
    "BlendingClassifier",
    "DABiGRUClassifier",
    "DeepCatBoostClassifier",
    "DeepGBMClassifier",
    "FFMClassifier",
    "SubTimeUnderSampler",
    "VoteStackingClassifier",
]
