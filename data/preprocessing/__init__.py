"""What is learnt from the training rows: the features, their scales and the target."""

from .features import Feature, FeatureMatrix, fit_features
from .fitted import Preprocessing, as_array, as_matrix
from .scaling import Matrix, Scaler, float_type
from .targets import CLASSIFICATION, REGRESSION, TASKS, as_labels, choose_task, target_column

__all__ = [
    "CLASSIFICATION",
    "REGRESSION",
    "TASKS",
    "Feature",
    "FeatureMatrix",
    "Matrix",
    "Preprocessing",
    "Scaler",
    "as_array",
    "as_labels",
    "as_matrix",
    "choose_task",
    "fit_features",
    "float_type",
    "target_column",
]
