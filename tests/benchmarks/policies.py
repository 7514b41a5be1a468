"""Monotone columns, costs, importances, wrong labels and leaks, on the business suite.

Usage: python tests/benchmarks/policies.py BUSINESS [monotone | costs | importances | audit]...
"""

import sys
import warnings

from business import new_peer, scores, split_table
from common import ours, publish
from threadpoolctl import threadpool_limits

DIRECTIONS = {
    "hmeq": {"DEBTINC": 1, "DELINQ": 1, "DEROG": 1, "NINQ": 1, "CLAGE": -1, "YOJ": -1},
    "credit_default_taiwan": {"LIMIT_BAL": -1, "PAY_AMT1": -1, "PAY_AMT2": -1, "PAY_2": 1},
    "telco_churn": {"tenure": -1, "MonthlyCharges": 1},
    "adult": {"education-num": 1, "hours-per-week": 1},
    "online_shoppers": {"PageValues": 1, "ExitRates": -1, "BounceRates": -1},
    "weather_aus": {"Humidity3pm": 1, "WindGustSpeed": 1, "Sunshine": -1, "Pressure3pm": -1},
}


def monotone(folder):
    rows = []
    for name, directions in DIRECTIONS.items():
        split = split_table(folder, name)
        signs = [directions.get(column, 0) for column in split.train]
        models = (
            ours(threads=1).set_params(monotone=directions),
            new_peer("LightGBM", None).set_params(monotone_constraints=signs),
            new_peer("XGBoost", None).set_params(monotone_constraints=tuple(signs)),
            ours(threads=1),
        )
        shares = (each.fit(split.train, split.known).predict_proba(split.test) for each in models)
        rows.append([name, len(directions), *(f"{scores(p, split.truth)[0]:.4f}" for p in shares)])
    header = ["log loss", "columns", "**covering**", "LightGBM", "XGBoost", "with no directions"]
    publish("decisions.md", "monotone", header, rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in sys.argv[2:] or ("monotone", "costs", "importances", "audit"):
            globals()[part](sys.argv[1])
