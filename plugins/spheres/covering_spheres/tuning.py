"""Every number that trades accuracy, speed or size against another, with its reason.

Numbers that a layout or a number format dictates stay beside that layout. Only a fit reads these:
one that a prediction needs is copied into the voter, so retuning it changes no saved model.
"""

# Units

UNIT_SAMPLE_ROWS = 2048
"""Enough rows to find a column's median and bulk."""
CONVERT_BLOCK_CELLS = 1 << 20
"""The cells that one thread converts at a time: enough to outweigh handing out the work."""

# Very rare classes

LEAST_CLASS_SHARE, MOST_OVERSAMPLED_ROWS = 1e-3, 1000
"""A rarer class is oversampled to this share, or this many rows, or no sample would hold it."""
OVERSAMPLED_FIRST_ROUNDS = 24
"""The boosted trees that split for such classes alone: enough to make a far one likely."""
OVERSAMPLED_BAG_SHARE = 0.25
"""Such classes' share of a bagged tree's rows. A node sees few rows, and must part them early."""

# The neighbour index

GROUPS_PER_ROOT_ROW = 1.5
"""A search reads all centres and a few groups, which balance near the root of the rows."""
MIN_GROUP_ROWS = 32
"""The least mean size of a group. Smaller ones would be mostly padding."""
GROUPS_SEARCHED = 4
"""The nearest groups that a search reads. More would miss fewer neighbours, and take longer."""

# Novelty: the reference

BALL_ROWS = 3
"""The fewest independent rows under a ball. Two would reveal each other, and five tell less."""
BUCKET_ROWS = 48
"""A row's ball is sought among one to two times this many rows. More finds hardly nearer ones."""
REFERENCE_CELLS, REFERENCE_ROWS = 180_000, (1500, 12_000)
"""The numbers in one set of centres, and bounds on the rows behind them: for size and for speed."""
DISTANCE_LIMIT = 1.5
"""In spans of the bulk: where a column's part in a distance levels off."""
BEYOND_RANGE = 50.0
"""A value that is a fiftieth of the bulk's span past all others is half as likely as the last."""
MAX_WHITENED_COLUMNS, WHITENING_ROWS = 256, 4096
"""Whitening a row costs the square of its columns. So many rows fix the correlations."""
WHITENING_RIDGE, MIN_RANK_DEVIATION = 0.02, 0.01
"""They bound the weight of a relation that training never broke, or a nearly constant column."""

# Novelty: the score

DOUBT_SHARE = 0.55
"""The rest of the blend is distance. An unseen class often falls where the vote is split."""
LEAST_BOOSTED_DOUBT, LEAST_BAGGED_DOUBT = 0.001, 0.05
"""Less is no doubt: so near 1, a vote's confidence depends on how many trees cast it."""
MOST_DOUBT = 0.25
"""More is no stranger, or where classes overlap, the rows on their border would be uncovered."""
RARITY_HANDICAP, DISCORD_HANDICAP = 2.0, 1.3
"""A spoiled row is far out on these, so they can do with a small share of the false alarms."""
TAIL_WEIGHT = 4.0
"""Past the calibration rows, a measure's tail is taken to fall as this power."""
LEAST_SPREAD = 2.0
"""Of a scale's tail, times its rows. The few rows of a tiny table may agree by chance."""
LEAST_TAIL_ROWS = 3
"""Independent ones, past a scale's last knot. With fewer, it would fit those that calibrate it."""

# Novelty: calibration

NOVELTY_FOLDS, NOVELTY_ROWS, MAX_NOVELTY_ROWS = 8, 2000, 3000
"""Folds are held out until so many rows are measured, which puts coverage within about a point."""
NOVELTY_BLOCKS = 400
"""And so many blocks, since the rows of one are alike."""
HIGH_SCORES = 0.85
"""The scores above this share show how far the rows of a block are strange together."""
SHORTFALL_MARGIN = 2.0
"""Where the rows are too few for a coverage, the threshold rises so many times what seems due."""
CHECKED_ROWS = 500
"""The training rows that the finished voter is tried on: enough to show a common row uncovered."""
LOOK_UP_BLUR = 0.6
"""The width of the noise on class rates and frequencies, in their standard deviations."""
REBUILD_ROWS = 3000
"""The last fold's reference is kept, unless the table is too small to spare rows."""
MIN_ROWS_TO_HOLD_OUT = 10
"""With fewer, held-out votes say nothing of the votes to come."""
RARE_SHARE = 0.02
"""A class below this share of the largest gets a threshold of its own."""
RARE_MARGIN = 1.15
"""Raises that threshold, since a class's own rows have stretched the quantiles toward them."""
WELL_FILLED_ROWS, ENVELOPE_SHARE = 20, 0.25
"""A column with so many rows off its median has hard bounds, for up to this share of misses."""
WILD_RANGES = 10
"""An extreme this many ranges beyond the next value is an outlier, which widens no envelope."""
MIN_ROWS_TO_TRIM = 4
"""With fewer rows, a column has no range left once both extremes are set aside."""
MIN_NOVELTY_THRESHOLD = 1e-6
"""Keeps novelty finite when the calibration rows give no distance to go by."""

# The forest: trees and their rows

TREES = 48
"""Three rounds of each family."""
SMALL_TABLE_ROWS, SMALL_TABLE_TREES = 3000, 96
"""On a small table trees are cheap and vary more, so there are more of them."""
FOLDS = 8
"""Trees come in rounds of this many, each leaving out one fold: a row is out of bag once."""
MIN_ROWS_TO_HIDE = 10
"""A smaller table could not be learned without balls between two of its rows."""
BYTES_PER_TREE_ROW = 48
"""An estimate of the memory that a tree takes for each of its rows, to refuse a fit early."""

# The forest: which columns a node tries

SCREEN_BINS = 16
"""The bins of a column's histogram in the chi-squared test: enough to show a bump."""
SCREEN_MIN_ROWS = 2000
"""With fewer rows the test misses useful columns, and trees can find those unaided."""
SCREEN_WIDE_COLUMNS, SCREEN_WIDE_MIN_ROWS = 100, 100
"""Among more columns than this they cannot, so even a weak test helps."""
SCREEN_MAX_CELLS = 1 << 22
"""Bounds the test's cost: the size of its histograms, and the cells that it reads."""
SCREEN_SAMPLE_ROWS = 8192
"""The rows that the test may read however wide the table is, so that it keeps its power."""
SCREEN_DEVIATIONS = 4.0
"""How far above chance a column passes: far enough that noise rarely does among thousands."""
SCREEN_ODDS = 5
"""The odds of drawing some column that passed, against some column that failed."""
SCREEN_WEIGHT_CAP, SCREEN_WEIGHT_CAP_PER_COLUMN = 8, 0.5
"""The larger caps a weight: columns that matter only together fail, yet need a fair chance."""

REWEIGHT_COLUMNS = 16
"""Past this many columns, a node's few trials miss some, so later trees favour the useful."""
REWEIGHT_AFTER_TREES = 2 * FOLDS
"""One round of each family shows which those are."""
SCOUT_COLUMNS = 64
"""Past this many, even the first trees need guidance, which small throwaway trees give."""
SCOUT_TREES, SCOUT_ROWS, SCOUT_MAX_TRIALS = 8, 2000, 256
"""Those are few and small, so that each node can afford about a trial a column."""
GAIN_HALF_TRUST_ROWS = 2000
"""Gains on few rows are mostly noise. On this many they count half."""
GAIN_POWER, GAIN_WEIGHT = 1.5, 5
"""Turn a column's relative gain into copies in the pool; the power parts strong from lucky."""
GAIN_CAP_PER_COLUMN = 0.08
"""Keeps the best few columns from crowding out the other useful ones."""
CHANCE_GAIN = 2.0
"""The Gini gain that the best of a few useless balls shows. Only the excess is credited."""
MIN_CREDITED_GAIN = 0.01
"""A root is credited at least this, so that a forest of weak splits still has importances."""

# The forest: a node's ball

SHARP_TRIALS, BROAD_TRIALS = 16, 4
"""Random balls tried at a node. A broad one is aimed afterwards, so it needs fewer."""
SPLIT_ATTEMPTS = 3
"""Samples drawn before a node whose rows barely differ falls back to isolating one value."""
DRAWS_PER_TERM, SPARE_DRAWS = 3, 6
"""Bound the search for columns in which two rows differ, which on sparse data are few."""
SETBACK = (0.0, 1.5)
"""How many gaps a centre is behind its anchor: from a tight ball to a gently curved border."""
AIMED_SETBACK = (6.0, 20.0)
"""The same for an aimed ball: far, so that its border is nearly the discriminant's plane."""
CROSSING = (0.3, 0.7)
"""Where the border first crosses the gap: near the middle, but varied from tree to tree."""
RADIUS_TRIALS = 16
"""Further radii tried. Each costs one comparison a row, far less than a new ball."""
TRIALS_PER_ROW = 2
"""Caps the trials of balls and of radii, since a small sample has few distinct splits."""
MIN_ROWS_TO_TRY_RADII = 4
"""With fewer rows, the first radius already parts the anchor from its rival."""
MIN_ROWS_TO_TRY_AIMED_RADII = 25
"""With fewer, a border between the class means is safer than one fitted to the sample."""
MIN_ROWS_TO_AIM = 3
"""Two rows have no scatter to aim by."""
VARIANCE_FLOOR = 0.0125
"""Added to a column's variance in a node, so that a tight column cannot take over a ball."""
RIDGE, RIDGE_ROWS = 0.01, 1.2
"""The scatter's ridge is ``RIDGE + RIDGE_ROWS / rows`` of its mean diagonal: more on few rows."""
MIN_RIDGE = 1e-6
"""Keeps the scatter invertible when each class is a single point."""

# The forest: blending its trees

CALIBRATION_ROWS, CALIBRATION_CELLS = 3000, 1 << 20
"""Enough rows to choose the settings; fewer among hundreds of classes, to bound the memory."""
CALIBRATION_CLASS_ROWS = 30
"""More rows are voted on where the rarest class would have fewer among them."""
MIN_CALIBRATION_ROWS = 20
"""On fewer rows a choice would follow noise, so each setting keeps its default."""
SEARCH_ROWS, SEARCH_CELLS = 256, 32_768
"""A grid search reads ``SEARCH_ROWS + SEARCH_CELLS / classes`` rows, to keep its cost level."""
SHRINKAGES = (0, 3, 10, 30, 100)
"""The strengths tried, in rows: from none, for clean labels, to strong, for noisy ones."""
MIN_FAMILY_WEIGHT, MAX_FAMILY_WEIGHT = 0.1, 0.9
"""The mix is a noisy estimate, so neither family is ever silenced."""
MIX_STRETCH = 2
"""Few trees vote on each row, and their noise pulls the mix towards one half. This undoes it."""
POWERS = (1.0, 1.25, 1.5, 2.0)
"""The powers tried on vote shares. Averaging makes a forest timid, so none is below 1."""
FLOORS = (1e-4, 3e-3, 3e-2, 0.1, 0.5, 2.0)
"""The floors tried: weight spread over all classes, so that none is ever impossible."""
DEFAULT_POWER, DEFAULT_FLOOR = 1.0, 3e-2
"""Cautious values, for when nothing has been chosen."""

# Boosting: how many trees, on which rows

BOOSTERS, BOOSTER_FOLDS, ALL_FOLDS_ROWS = 4, 6, 3000
"""Boosters that each hold out another fold, and are averaged. A small table gets one a fold."""
MOST_VOTES = 8000
"""For a strategy that learns from held-out votes, folds are held out until there are so many."""
OVERSAMPLED_FOLDS = 3
"""For two boosters beside a very rare class, so that most of its few rows are held out once."""
LARGE_TABLE_ROWS, MAX_HELD_OUT_ROWS = 200_000, 40_000
"""From here two boosters share the rows out, which costs little accuracy and halves the work.
Each holds out a smaller fold than usual where that would have more rows than the second."""
MAX_BOOSTED_TREES, MAX_PLAIN_TREES = 1280, 640
"""Over all boosters. They keep a prediction quicker than other boosters', which are at their
quickest on a plain table: two classes, and no text of many values."""
STILL_FALLING = 0.995
"""Out of trees, but with the loss below this share of its recent value, only two or one go on."""
MAX_LONE_BOOSTER_ROWS = 50_000
"""A larger table keeps two boosters, and so two threads busy."""
FIRST_RATE, RATE_RAMP_ROUNDS, MAX_RATE = 0.08, 45, 0.6
"""The rate rises: noisy tables stop early and need small steps, and clean ones need many large."""
CHECK_ROUNDS = 8
"""Rounds between looks at the held-out loss. The boosters wait for each other there."""
PATIENCE_ROUNDS = 24
"""The least rounds without a better loss before stopping."""
OVERSAMPLED_ROUNDS = 96
"""The least rounds beside an oversampled class, whose progress the held-out loss may not show."""
LEAST_PROGRESS = 2e-6
"""The share of the loss that a round must save to count as better."""
OVERRUN = 1.4
"""An average of boosters overfits later than each does, so it keeps rounds past their best."""
MIN_THREADED_ROWS = 4000
"""On fewer, a round is so short that threads would only queue for the interpreter."""

# Boosting: where it starts

MANY_CLASSES, LINEAR_SHARE = 32, 0.5
"""Among more, a tree's leaves serve too few classes, so it starts from this share of a linear
model's scores. From the whole of them, trees find too little left to learn by."""
LINEAR_FOLDS, LINEAR_STEPS = 4, 40
LINEAR_CELLS, LINEAR_ROWS_A_CLASS = 10_000_000, 200
"""A fold's model learns from so many rows times classes, or if that is more, rows a class."""
LINEAR_RIDGE, LINEAR_REACH = 1.0, 4.0
"""On standardised columns, each clipped at so many spans of its bulk."""
START_CELLS, START_ROWS = 300_000, 2000
"""Enough scores, and rows, to weigh each text by."""
START_RIDGE, START_STEP = 2.0, 0.5
"""They keep the factors finite, and Newton's steps short, where a text is never wrong."""
START_VOTES = 6000
"""Every row is out of fold, and so many calibrate well."""
LEAST_CORRECTION = 0.005
"""The share of the scores' own loss that trees must save, since they cost every prediction."""
TREES_FAVOUR = 4.0
"""On the odds of their weight. A held-out vote is one booster's, and noisier than their mean."""
MAX_LEAF_VALUES = 2_700_000
"""Over all trees and classes. It bounds a file, and a fit's time among very many classes."""

# Boosting: features

SCORE_LIMIT = 2.5
"""The standard score at which soft clipping levels off."""
MIN_DEVIATION = 0.02
"""In spans of the bulk. It keeps a column that seldom varies from filling every ball."""
FINE_BINS, EVEN_EDGES = 248, 24
"""Fine bins fit in a byte. Most edges are quantiles, and these few are evenly spaced."""
FEW_AND_MANY_ROWS = (500, 5000)
"""Between these, the next two settings move from their first value to their second."""
COARSE_BINS = (8, 32)
"""A tree's histograms stay in the first cache. On few rows, near-random limits overfit less."""
GAIN_JITTER = (0.4, 0.1)
"""The deviation of a random factor on each candidate's gain, which lets near ties take turns."""
EDGE_SAMPLE_ROWS, EDGE_SHARE_BY_CLASS = 8192, 0.15
"""Edges come from a sample, to which rare classes add rows so that bins can close around them."""

# Boosting: one tree

WINDOW_ROWS = 32_768
"""Splits are chosen on at most so many consecutive rows. Leaf values always come from all."""
ROW_SHARE = 0.6
"""Of those, the share that is drawn. Drawing by residual makes that nearly as good as all."""
HESSIAN_IMPORTANCE = 0.1
"""Gives well-fitted rows some chance too, since their hessians must be counted."""
FEATURE_SHARE, MIN_TREE_FEATURES, MAX_TREE_FEATURES = 0.5, 8, 24
"""The features that a tree may split on. Fewer is quicker, and makes the trees differ."""
WIDE_FEATURE_SHARE, FAVOUR_GAIN_FEATURES = 0.06, 150
"""A wide table's trees get more, and favour those that have gained, since most are noise."""
FEW_FEATURES, FEW_FEATURES_GAIN = 0.125, 0.9
"""So do those of any table where that share of the features has this share of the gain."""
NARROW_AFTER_ROUNDS, NARROW_GAIN_SHARE, MIN_NARROWED_FEATURES = 48, 0.95, 32
"""After so many rounds a wide table's keep to the features with this share of the gain."""
GAIN_FLOOR = 0.05
"""Of the mean gain, added to each feature's, so that one with no gain is still tried."""
SPLIT_RIDGE, LEAF_RIDGE = 4.0, 8.0
"""Added to a hessian in a gain, and in a leaf's value."""
PARENT_SHARE = 0.5
"""Oblivious trees have many small leaves, which do better to follow their parents than zero."""
MAX_STEP = 2.0
"""In log odds. Newton's step overshoots where the hessian is nearly zero."""

# Boosting: balls

BALLS = 6
"""Proposed for each tree. More gain little, and each costs as much as several features."""
BALL_GAIN_POWER = 0.5
"""A ball's features are drawn by this power of their gains as thresholds."""
REGRESSION_ROWS, BALL_RIDGE = 1024, 0.005
"""The ridge is small, so that a ball can follow the difference of two correlated features."""
BALL_GAIN_SHARE, FAINTEST_TERM = 0.85, 0.2
"""A ball costs a prediction more than a threshold, so it must gain more, and sheds faint terms."""
FOCUSES = (0.0, 3.0, 8.0)
"""How fast weights fall with the squared distance, over its mean: from all rows to a few."""
FAR_SETBACK, NEAR_SETBACK, NEAR_SHARE = 30.0, 2.0, 0.1
"""In scores: how far a centre lies along its slope. Nearly flat borders gain the most."""

# Boosting: random effects

EFFECTS_AFTER_ROUNDS = 24
"""By then the trees have taken the trends that would make every pair look useful."""
MAX_EFFECTS, EFFECT_EVIDENCE = 6, 4.0
"""An effect must beat chance by so many standard errors, since hundreds of pairs are tried."""
MAX_AXES, MAX_AXIS_VALUES, AXIS_BINS = 24, 216, 8
"""The columns of most values are paired. One of more values than this is cut into a few bins."""
MIN_CELLS, MAX_CELLS = 9, 8192
"""A tree can find fewer cells unaided; more would bloat the file."""
EFFECT_SEARCH_ROWS, EFFECT_SEARCH_RIDGE = 32_768, 2.0
"""The search reads so many rows, and weighs a cell by one over its hessian and this."""
EFFECT_SETTLING_ROUNDS = 48
"""Until then every table is refitted at each check. Later they barely move, and take turns."""
EFFECT_RATE = 0.7
"""Damps each Newton step, since the outputs take theirs at once."""

# Calibration

RATE_TOLERANCE = 0.1
"""The share by which a class's mean probability may miss its rate on held-out rows."""
AVERAGING_GAIN = 1.3
"""Held-out votes come from few trees. Those of all are less noisy, and so much more trusted."""
CHANCE_EVIDENCE = 6.0
"""Twice the log likelihood that stopping and weighing gain on labels that are noise."""
LEAST_SLOPE = 0.02
"""It leaves the probabilities at the prior, and the rows still ranked."""

# The mixture

MIN_BOOSTED_ROWS = 30
"""With fewer there is nothing to stop by."""
MAX_MIXED_ROWS, MAX_MIXED_COLUMNS = 20_000, 6
"""Past a small table, the forest was seen to help only with intricate borders in a few columns."""
FOREST_SAVING_ROWS, FOREST_SAVING = (700, 3000), (-0.1, 0.06)
"""The share of the loss that the forest must save. On few rows the mixture is the safer bet."""
NEGLIGIBLE_LOSS = 0.05
"""Added to the loss in that test, since a share of nearly nothing is no saving."""
WEIGHT_HALF_TRUST_ROWS = 100
"""On so many rows, the weight is half the best one and half an even split."""
FOREST_FLOOR = 1e-3
"""Added to the forest's probabilities, so that it cannot veto a class."""
