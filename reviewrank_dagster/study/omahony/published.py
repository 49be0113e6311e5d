"""The paper's own figures, on TripAdvisor reviews by people who had reviewed a hotel in Chicago or Las Vegas."""

# Authors, items and reviews.
RAW = {"Chicago": (13_473, 28_840, 77_863), "Las Vegas": (32_002, 41_154, 146_409)}
MEDIAN_PER_AUTHOR = 7
BALANCED = {"Chicago": (7_399, 7_646, 17_038), "Las Vegas": (18_849, 10_782, 35_802)}
# The figures that its text gives for the bars of Figure 4, by feature group and the learner that stands in here.
AUC = {
    ("A\\R", "RIPPER"): "over 0.72",
    ("R", "Entropy tree"): "0.82",
    ("SL", "Entropy tree"): "0.60",
    ("ST", "Entropy tree"): "0.73",
    ("C", "Entropy tree"): "0.61",
}
MIN_AUC_WITHOUT_REPUTATION = 0.72
GAINS = {
    "Chicago": "R1 0.085,Hotel id 0.077,SL4 0.052,SL1 0.051,ST1 0.047,R2 0.045,ST5 0.045,ST6 0.044,ST3 0.043",
    "Las Vegas": "R1 0.172,ST1 0.095,ST3 0.079,ST5 0.057,R2 0.040,Hotel id 0.031,SL4 0.029,ST6 0.028,C1 0.023",
}
# By side and ranker: the picks' mean helpfulness and helpful share, in Chicago and in Las Vegas.
PICKS = {
    ("favourable", "RIPPER"): ((0.83, 0.79), (0.82, 0.70)),
    ("favourable", "Date"): ((0.79, 0.62), (0.81, 0.68)),
    ("favourable", "Random"): ((0.75, 0.54), (0.81, 0.64)),
    ("critical", "RIPPER"): ((0.71, 0.50), (0.76, 0.60)),
    ("critical", "Date"): ((0.58, 0.27), (0.56, 0.28)),
    ("critical", "Random"): ((0.58, 0.17), (0.60, 0.25)),
}
