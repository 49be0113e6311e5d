"""The paper's own figures, on the Yelp challenge dataset of 2014."""

# Reviews and items, then the useful, funny and cool reviews of the training 80%.
SIZES = {"Restaurants": (86_645, 19_445, 69_126, 39, 151), "Shopping": (36_307, 6_428, 25_673, 1_674, 1_699)}
# By method: Shopping's top nine, and Restaurants'.
SELECTED = {
    "Information gain": ("R5 U1 U3 U4 U5 U13 U2 U8 ST1", "U3 U1 U5 U2 U6 U4 ST3 U8 ST2"),
    "Recursive SVM": ("R1 R3 U11 B3 U8 U4 B5 U6 U3", "U4 R5 B2 U7 U3 U12 U13 R3 B5"),
    "Backward elimination": ("U1 U13 U4 ST4 U6 ST5 U3 ST6 U2", "U5 U3 U1 U6 U2 U4 U13 ST2 U8"),
}
# On Shopping.
ACCURACY = {
    ("Naive Bayes", "all features"): 0.8510,
    ("Naive Bayes", "best subset"): 0.9454,
    ("Random forest", "all features"): 0.9283,
    ("Random forest", "best subset"): 0.9487,
    ("Majority class", "no features"): 25_673 / (25_673 + 1_674 + 1_699),
}
F_SCORES = {"useful": 0.9604, "funny": 0.6470, "cool": 0.5475}
