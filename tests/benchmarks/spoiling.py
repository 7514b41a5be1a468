"""The spoiled-rows suite: five ways in which rows go bad."""

import numpy as np

TABLES = [
    "adult",
    "bank_marketing",
    "credit_default_taiwan",
    "dry_bean",
    "hmeq",
    "hotel_bookings",
    "online_shoppers",
    "telco_churn",
    "weather_aus",
    "wine_quality",
]
TRAINING_ROWS, TEST_ROWS = 10_000, 1500
WAYS = ("unit", "below", "swap", "blank", "spliced")


def spoiled(train, test, way, rng):
    """The test rows that this way of spoiling changes."""
    measured = [name for name in train.select_dtypes("number") if train[name].nunique() > 10]
    rows, values = np.arange(len(test)), test[measured].to_numpy(float, copy=True)
    one, other = np.argsort(rng.random(values.shape), axis=1)[:, :2].T
    if way == "unit":
        values[rows, one] *= 100
    elif way == "below":
        least, low, high = train[measured].quantile([0, 0.1, 0.9]).to_numpy()
        values[rows, one] = (least - (high - low) / 4)[one]
    elif way == "swap":
        values[rows, one], values[rows, other] = values[rows, other], values[rows, one]
    result = test.assign(**dict(zip(measured, values.T, strict=True)))
    donors = test.iloc[rng.permutation(len(test))].set_axis(test.index)
    for name in test if way in ("blank", "spliced") else ():
        result[name] = result[name].mask(
            rng.random(len(test)) < 0.5, donors[name] if way == "spliced" else np.nan
        )
    return result[~((result == test) | (result.isna() & test.isna())).all(axis=1)]
