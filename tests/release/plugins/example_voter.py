"""A cover that only votes: k-means ellipsoids, of which the highest membership wins."""

import attrs
import numpy as np
from scipy.cluster.vq import kmeans2

from covering_core import Cover, Floats, Ints, Vote, Voter, hookimpl, whole


@attrs.frozen(eq=False)
class Ellipsoids(Voter):
    centres: Floats
    whiteners: Floats
    labels: Ints
    n_classes: int
    radius: float

    def vote(self, X):
        offsets = np.clip(X, -1e9, 1e9)[:, None] - self.centres
        distances = np.linalg.norm(np.einsum("rkc,kcd->rkd", offsets, self.whiteners), axis=2)
        log_memberships = np.linalg.slogdet(self.whiteners)[1] - distances**2 / 2
        winners = log_memberships.argmax(axis=1)
        mahalanobis = distances[np.arange(len(X)), winners]
        weights = np.eye(self.n_classes)[self.labels[winners]]
        return Vote(weights, mahalanobis <= self.radius, mahalanobis / self.radius)


@attrs.frozen
class KMeansEllipsoids(Cover):
    """Wrap each of a class's k-means clusters in an ellipsoid."""

    name = "ellipsoids"
    interface_version = 1

    clusters: int = attrs.field(default=2, validator=whole(1))
    radius: float = 3.5

    def grow(self, data, context):
        found = []
        for label in np.unique(data.y):
            rows = np.clip(data.X[data.y == label], -1e9, 1e9)
            k = min(self.clusters, len(np.unique(rows, axis=0)))
            owners = kmeans2(rows, k, minit="++", seed=context.rng)[1]
            for cluster in (rows[owners == owner] for owner in np.unique(owners)):
                variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(cluster.T, bias=True)))
                found.append((cluster.mean(axis=0), axes / np.sqrt(abs(variances) + 1e-3), label))
        centres, whiteners, labels = map(np.array, zip(*found, strict=True))
        return Ellipsoids(centres, whiteners, labels, data.n_classes, self.radius)

    def state_class(self):
        return Ellipsoids


@hookimpl
def covering_covers():
    return [KMeansEllipsoids]
