# The public names. `__init__.py` reads this list.

from . import datasets as datasets
from . import plot as plot
from .discriminant.fisher import FisherDiscriminant as FisherDiscriminant
from .discriminant.lda import LDA as LDA
from .discriminant.mahalanobis import MahalanobisClassifier as MahalanobisClassifier
from .discriminant.qda import QDA as QDA
from .discriminant.regression import RegressionClassifier as RegressionClassifier
from .discriminant.significance import anova as anova
from .discriminant.significance import box_m as box_m
from .discriminant.significance import manova as manova
from .evaluation.compare import compare as compare
from .evaluation.crossnobis import crossnobis as crossnobis
from .evaluation.decoding import decode as decode
from .evaluation.decoding import searchlight as searchlight
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.patterns import patterns as patterns
from .evaluation.permutation import group_test as group_test
from .evaluation.permutation import permutation_test as permutation_test
from .evaluation.tuning import LDACV as LDACV
from .evaluation.tuning import LinearSVMCV as LinearSVMCV
from .evaluation.tuning import LogisticRegressionCV as LogisticRegressionCV
from .linear.lasso.path import sparse_path as sparse_path
from .linear.logistic.estimator import LogisticRegression as LogisticRegression
from .linear.logistic.separation import SeparationError as SeparationError
from .linear.svm.estimator import LinearSVM as LinearSVM
from .linear.svm.separability import NotSeparableError as NotSeparableError
from .parallel import threads as threads
from .selection.best_subset import BestSubsetSelector as BestSubsetSelector
from .selection.contribution import ContributionSelector as ContributionSelector
from .selection.contribution import contributions as contributions
from .selection.sparse import SparseClassifier as SparseClassifier
from .selection.stepwise import StepwiseSelector as StepwiseSelector
from .statistics.sources import class_stats as class_stats
from .statistics.stats import ClassStats as ClassStats
from .storage.archive import load as load
from .storage.archive import save as save
from .storage.export import to_sklearn as to_sklearn
from .studies.study import study as study

__version__: str
