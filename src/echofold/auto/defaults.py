"""Every number that `AutoForecaster` rests on, with its reason. Amounts are for an effort of 1."""

import numpy as np

# The data.

HORIZON = 1000  # Longer than any measured series can be forecast, and than most simulations.
FEWEST_SAMPLES = 20  # Three folds and a test set then have a few samples each.
FEWEST_FOR_RESERVOIRS = 72  # Below this, they never beat a linear model.
SEARCHED_SAMPLES = 9600  # More rarely change the choice, and the final fit uses them anyway.
KEPT_VALUES = 500_000  # Of the newest data, which stay in memory for `analyze` and are never saved.
CLEAN = 1e-4  # A one-step error, in deviations, below which the data count as free of noise.
# What a model may need before it can forecast: a turn of the series within these bounds, and at
# most this share of a record, so that most of it is left to learn from.
WINDOW, WINDOW_SHARE = (100, 400), 1 / 8

# The useful time step leaves this many steps in a turn, which suits reservoirs best, and this many
# samples to learn from. Averaging may lose this share of the variance, beyond white noise.
STEPS_IN_A_TURN, FEWEST_BLOCKS, LOST_VARIANCE = 72, 2000, 1e-3
VIEWED_VALUES = 400_000  # Enough to see a hundred turns of a much oversampled series.
DENSE_SHARE = 0.75  # A variable with fewer of the rows would leave reservoirs few examples.
SENSOR_TAPS = 6  # A delay embedding from which such a variable is inferred.

# Validation.

FOLD_EDGES = 0, 1 / 3, 2 / 3, 1  # The search validates on the last fold alone.
SEARCH_ORIGINS, FOLD_ORIGINS = 40, 48  # Enough that chance moves a score less than size does.
SEARCH_STEPS = 256  # By then the error has grown enough to rank even models of clean data.
SEARCH_VALUES = 100_000  # In all those forecasts. It shortens them from nine variables on.
FEWEST_STEPS = 24  # Fewer would not show that a loop is unstable.
CLEAN_STEPS = 3000  # Models of clean data can hold for longer than the default horizon.
HELD_SAMPLES = 4000  # The most that all candidates are compared on.
VALIDATED_STEPS = 400  # Weights hardly change beyond it, unless a reservoir holds for longer.
VALIDATED_VALUES = 300_000  # Numbers in each candidate's forecasts, which bounds time and memory.
ORIGINS = 32, 80  # The fewest that can set weights, and the most that add anything.
ENSEMBLE_WORK = 1.2e9  # Steps times units in the noisy runs of a loop: a few seconds.

# Successive halving. For each rung: the features of a model, the most that each sample can bear
# without overfitting, and the share of its trials that the leading family gets.

SIZES = 240, 640, 1400
SIZE_PER_SAMPLE = 0.15, 0.3, 0.45
SHARES = 1.0, 0.45, 0.13
BATCH = 6  # Trials at once. Optuna learns nothing within a batch.
# Work grows as the trials times the square of the size, so these powers of the effort add up to
# about 1.
TRIALS_POWER, SIZE_POWER = 0.6, 0.25
WORTH_GROWING = 0.1  # A gain in score on a linear model: a tenth of the squared error.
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
# Polynomials turn noise into divergence, and past this degree they add only rounding.
POLYNOMIAL_ERROR, POLYNOMIAL_DEGREE, POLYNOMIAL_TAPS = 0.01, 16, 6
POLYNOMIAL_SAMPLES = (
    1500  # With fewer, a large error may come from the features and not from noise.
)
POLYNOMIAL_STARTS = (1, 1.0), (1, 0.6), (1, 0.1), (2, 1.0)  # Taps, and share of the highest degree.

# Joining the finalists.

FINALISTS = 9  # The gain from joining falls as the root of their number.
FINALIST_PRODUCTS = 4.2 * 1400**2  # For each sample: four of the largest models.
CLOSE_SCORE = 0.35  # A score on one fold is this uncertain, so a family this close is kept.
LUCK = 0.05  # For each doubling of a joined model, since single ones have had more chances.
UNSTABLE_SHARE = 0.6  # A member with less of the best score was tipped over by the final fit.
# What the final fit of one part may cost, a minute or two, and the samples that it gets regardless.
FINAL_PRODUCTS, FINAL_SAMPLES = 2e12, 30_000

# The other candidates.

LINEAR_LAGS, MOST_LINEAR_WEIGHTS = 24, 600  # The usual size of a baseline, and what stays quick.
# A structural model takes a tenth of a second for each variable, and a network a second.
STRUCTURAL_VARIABLES, FEW_VARIABLES, LEAST_EFFORT_FOR_NETWORKS = 100, 12, 0.1
FEWEST_FOR_NETWORKS, FEWEST_FOR_MIXTURES = 48, 800  # On fewer samples, they only fit noise.
MIXTURES = {"short mixture": (48, 0.03), "long mixture": (400, 0.3)}  # Their lags and blur.
STEADY = 0.7  # In deviations, how far the first and last thirds of a steady series may differ.

# Stacking.

# Weights before any evidence: about their mean over 31 public series. The reservoirs get theirs
# only on a dynamical system.
PRIORS = {"structural": 0.2, "quantile network": 0.5, "short mixture": 0.1, "long mixture": 0.1}
PRIORS |= {"local mixture": 0.1, "reservoirs": 0.3, "stochastic": 1.0, "other": 0.2}
PULL = 3.0  # Towards those weights, over the number of independent errors.
CHANCE = 0.5  # Over the root of the independent errors: how far luck moves a ratio of two CRPS.
HOPELESS = 2.0  # Times the best CRPS. A candidate beyond it could only slow the optimiser.
SMALLEST_WEIGHT = 0.02  # Less is not worth running a model for.
SCORED_LEADS = 60  # Errors at neighbouring leads say the same.
# The factor on the spread without evidence, as candidates fit theirs in sample; its bounds; and the
# independent errors at which the evidence gets half the say.
INFLATION, WIDTHS, WIDTH_DOUBT = 1.04, (0.5, 3.0), 50

# The point forecast.

BAND_GROWTH = 1.6  # Wide bands of lead time give steady errors.
# A series is a dynamical system if, at some lead time, a reservoir explains this share of the
# variance beyond a linear model, or has this share of its error.
NONLINEAR_SHARE, NONLINEAR_RATIO = 0.4, 0.25
CLEARLY_BETTER = 0.7  # With this share of that error, it earns a place in the stack at least.
HANDOVER = 1.25  # From the reservoirs to the stack takes a quarter of their time, and so no jump.
SMALLEST_GAIN = 0.05  # On the squared error of the mean, one step ahead. Less is chance.
