"""Every number that `AutoForecaster` rests on, with its reason. Amounts are for an effort of 1."""

import numpy as np

# The data.

HORIZON = 1000  # Longer than any measured series can be forecast, and than most simulations.
FEWEST_SAMPLES = 20  # Three folds and a test set then have a few samples each.
FEWEST_FOR_RESERVOIRS = 90  # Below this, they never beat a linear model.
SEARCHED_SAMPLES = 12_000  # More rarely change the choice, and the final fit uses them anyway.
CLEAN = 1e-4  # A one-step error, in deviations, below which the data count as free of noise.
# What a model may need before it can forecast: a turn of the series within these bounds, and at
# most this share of a record, so that most of it is left to learn from.
WINDOW, WINDOW_SHARE = (100, 400), 1 / 8

# Validation.

FOLD_EDGES = 0, 1 / 3, 2 / 3, 1  # The search validates on the last fold alone.
SEARCH_ORIGINS, FOLD_ORIGINS = 40, 48  # Enough that chance moves a score less than size does.
SEARCH_STEPS = 256  # By then the error has grown enough to rank even models of clean data.
FEWEST_STEPS = 24  # Fewer would not show that a loop is unstable.
CLEAN_STEPS = 3000  # Models of clean data can hold for longer than the default horizon.
FOLD_VALUES = 250_000  # Numbers forecast in each fold, which bounds time and memory.
ORIGINS = 24, 200  # The fewest that give a quantile, and the most that add anything.

# Successive halving. For each rung: the features of a model, the most that each sample can bear
# without overfitting, and the share of its trials that the leading family gets.

SIZES = 240, 640, 1400
SIZE_PER_SAMPLE = 0.15, 0.3, 0.45
SHARES = 1.0, 0.45, 0.13
BATCH = 6  # Trials at once. Optuna learns nothing within a batch.
# Work grows as the trials times the square of the size, so these powers of the effort add up to
# about 1.
TRIALS_POWER, SIZE_POWER = 0.6, 0.25
SURVEYS_IN_A_FIT = 45  # Measured. It turns a time budget into an effort.

# The families. Ranges are searched on a log scale, and starts are the best settings on a dozen
# simulated systems.

INPUT_SCALE = 0.05, 10.0  # From nearly linear units to several turns of a sine over the data.
FINER = 1.5  # More units can resolve an input scale this much larger,
QUIETER = 20  # and on clean data need this much less training noise.
# Training noise, in one-step errors. Large models of clean data undercut the survey's error by far.
CLEAN_NOISE, MEASURED_NOISE, STEADYING_NOISE = (1e-5, 1e3), (0.02, 5.0), 0.3
MOST_TAPS, MOST_TAPPED = 24, 72  # More only add weights: a delay embedding needs 2d + 1 numbers.
# A model of clean data can follow a spike that is taller than any it has seen.
CLEAN_MARGIN, MEASURED_MARGIN = 1.0, 0.15
# Taps, their spacing as a share of a turn, and the input scale.
FOURIER_STARTS = (
    (1, 0, 0.6),
    (1, 0, 1.6),
    (2, 0, 1),
    (4, 1 / 16, 1),
    (8, 1 / 16, 0.6),
    (12, 1 / 8, 1.5),
)
FILTER_STARTS = (1, 0, 0.4), (1, 0, 1.2), (1, 0, 2.5), (2, 0, 1.0), (6, 0, 1.0)
# One sample of one variable is rarely the whole state.
SCALAR_FILTER_STARTS = (2, 0, 2.0), (6, 0, 1.0), (10, 0, 2.0), (16, 0, 1.0), (8, 1 / 16, 1.2)
# A filter costs the cube of the numbers in its state, and so must stay small.
FILTER_VARIABLES, FILTER_TAPPED, FILTER_STATE = 8, 20, 36
RECURRENT_RANGES = {"spectral_radius": (0.05, 1.3), "leak": (0.04, 1.0), "bias": (0.2, np.pi)}
RECURRENT_STARTS = [
    dict(zip(("input_scale", "activation", *RECURRENT_RANGES, "direct"), start, strict=True))
    for start in [
        (0.3, "tanh", 0.6, 0.8, 1.0, True),
        (0.25, "sine", 0.55, 0.45, 2.5, True),
        (0.8, "sine", 0.3, 0.8, 3.0, True),
        (0.6, "tanh", 0.8, 0.8, 1.0, True),
        (0.4, "tanh", 1.0, 0.2, 1.0, False),
        (0.3, "tanh", 0.9, 0.6, 0.7, False),
    ]
]
LINKS = 4  # For each unit. Neither more nor another topology did better.

# Joining the finalists.

FINALISTS = 9  # The gain from joining falls as the root of their number.
FINALIST_PRODUCTS = 4.2 * 1400**2  # For each sample: four of the largest models.
CLOSE_SCORE = 0.35  # A score on one fold is this uncertain, so a family this close is kept.
LUCK = 0.05  # For each doubling of a joined model, since single ones have had more chances.
UNSTABLE_SHARE = 0.6  # A member with less of the best score was tipped over by the final fit.
# What the final fit of one part may cost, a minute or two, and the samples that it gets regardless.
FINAL_PRODUCTS, FINAL_SAMPLES = 2e12, 30_000

# Stacking.

BAND_GROWTH = 1.6  # Weights change slowly with lead time, and wide bands give steadier ones.
LINEAR_LAGS, MOST_LINEAR_WEIGHTS, NEIGHBOURS = 24, 600, 12  # The usual sizes of the baselines.
# A series is a dynamical system if, at some lead time, a nonlinear model explains this share of
# the variance beyond a linear one, or has this share of its error.
NONLINEAR_SHARE, NONLINEAR_RATIO = 0.4, 0.25
SMALLEST_GAIN = 0.01  # As a share of the squared error. Less is not worth another part.
