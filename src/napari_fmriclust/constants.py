"""The numbers that shape a map and are not settings. Every result records them.

docs/benchmarks.md says what each part is worth. Sizes of blocks and limits on iterations, which
only bound the time and the memory, stand beside their code.
"""

# Features
COMPONENTS = 64  # networks need far fewer, and more add only noise
PARCEL_COMPONENTS = 128  # hundreds of parcels differ in more directions
SPECTRUM_RESOLUTION = 1 / 75  # of its range: evens out chance, and still follows a filter's edge
WHITE_NOISE_RIDGE = 2.0  # a frequency is evened out once it has this many times the noise's power
LOUDEST_FRAME = 1.0  # times the median frame's energy: more is ringing or an artefact
LOW_PASSED = 0.02  # an unfiltered run has more than this share of its mean power at any frequency
SHRINKAGE = 0.1  # of the strongest direction's noise, added to all so that faint ones stay faint
SMOOTHING = 1.5  # FWHM in spacings: reaches the items that touch, and hardly further
NOISY = 0.5  # from this share of noise on, the neighbours' bonus is whole, and smoothing widens
VERY_NOISY = 0.6  # up to this, which raw runs exceed
NOISY_SMOOTHING = 2.5  # further FWHM in spacings: without it, patches of noise shape the clusters
BRAIN_ITEMS = 20_000  # with fewer, clusters are too few items across for all of that smoothing

# Starts
SAMPLE = 9000  # smoothed neighbours are near copies, so more items find the same networks
OVERSPLIT = 2  # times the clusters asked for: merging back mends splits that cut through one
SCATTERED = 3.0  # standard deviations by which an item leaves its group to seed a scattered one
OPTIMA = 16  # local optima of 3,000 items each; their consensus changes little with more
ONE_SIDED = 0.5  # a fit is better beyond chance if so much of the difference is on its side
WEAKEST = 0.85  # of the upper quartile: weaker regions are scaled up, or they merge into a giant
DMON_RATE = 0.002  # Adam's first step size, which falls linearly to 0
DMON_HEADS = 24  # one head alone ends in another optimum for each seed
BLOCK = 0.7  # times the root of the frames: keeps the autocorrelation, and gives many blocks

# Refinement
PASSES = 6  # borders move by about one item in each
BONUS = 11.7  # log odds for the label of all an item's neighbours, in a noisy run
PARCEL_BONUS = 18.0  # a parcel is nearly all border, and has no distant part to learn from
FIRST_BONUS = 0.3  # its share in the first pass, so small regions regain what smoothing took
PRIOR_WEIGHT = 0.33  # a prior errs over whole patches, so each item counts only a part of it
HIGHEST_FLOOR = 1 / 7  # under a prior's chances: with more, that of a few labels would hardly count
LEAST_INDEPENDENCE = 0.25  # as after preprocessing; smoother runs would only copy their prior
EVEN_SCATTER = 0.4  # of the largest variance within clusters, added to all before they are evened
ATLAS_BLUR = 0.055  # of its extent, 10 mm in a human brain: how far borders differ between people

# Groups
GROUP_OPTIMA = 48  # from spread starts: everyone's map follows the group's, so luck costs more
PROFILE_SEEDS = 1500  # with fewer, their places decide which networks are found
GUESS_PEOPLE = 10  # that a blurred map counts as: what fewer share is largely chance

# Whether a split beats noise
FALSE_SPLITS = 0.001  # the chance that noise passes in held-out frames
NOISE_MARGIN = 1.3  # real noise is smoother in some places than in others, unlike simulated noise
ABOVE_SPECTRUM = 2.25  # the components of noise stand less far above its strongest frequencies


def recorded() -> dict[str, float]:
    return {name.lower(): value for name, value in globals().items() if name.isupper()}
