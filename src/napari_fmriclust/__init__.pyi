from . import algorithms as algorithms
from .errors import Cancelled as Cancelled
from .errors import InputError as InputError
from .group import combine as combine
from .individual import individualize as individualize
from .inspection import Inspection as Inspection
from .inspection import inspect as inspect
from .pipeline import cluster as cluster
from .results.comparison import Comparison as Comparison
from .results.comparison import compare as compare
from .results.parcellation import Parcellation as Parcellation
from .results.storage import load as load
from .simulation import simulate as simulate

__version__: str
