from . import algorithms as algorithms
from .analysis.atlases import fetch_atlas as fetch_atlas
from .analysis.comparison import Comparison as Comparison
from .analysis.comparison import compare as compare
from .analysis.editing import discard as discard
from .analysis.editing import merge as merge
from .analysis.group import combine as combine
from .errors import Cancelled as Cancelled
from .errors import InputError as InputError
from .pipeline.clustering import cluster as cluster
from .pipeline.clustering import individualize as individualize
from .pipeline.clustering import transform as transform
from .pipeline.drawing import figure as figure
from .pipeline.estimator import Parcellations as Parcellations
from .pipeline.group import Group as Group
from .pipeline.group import cluster_group as cluster_group
from .pipeline.inspecting import Inspection as Inspection
from .pipeline.inspecting import inspect as inspect
from .results.parcellation import Parcellation as Parcellation
from .results.storage import load as load
from .simulation import simulate as simulate
from .simulation import simulate_surface as simulate_surface

__version__: str
