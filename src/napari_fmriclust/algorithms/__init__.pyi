from .consensus import consensus_partition as consensus_partition
from .consensus import search_consensus as search_consensus
from .dmon import DMoNPooling as DMoNPooling
from .dmon import dmon_partition as dmon_partition
from .modularity import modularity_partition as modularity_partition
