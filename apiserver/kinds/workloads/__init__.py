"""The kinds that run, scale and protect pods."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.workloads.autoscalers import Autoscaler, AutoscalerV1
from apiserver.kinds.workloads.cron_jobs import CronJob
from apiserver.kinds.workloads.daemon_sets import DaemonSet
from apiserver.kinds.workloads.deployments import Deployment
from apiserver.kinds.workloads.disruption_budgets import PodDisruptionBudget
from apiserver.kinds.workloads.jobs import Job
from apiserver.kinds.workloads.replica_sets import ReplicaSet, ReplicationController
from apiserver.kinds.workloads.revisions import ControllerRevision
from apiserver.kinds.workloads.stateful_sets import StatefulSet

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "ReplicationController"): ReplicationController,
    ("apps/v1", "ControllerRevision"): ControllerRevision,
    ("apps/v1", "DaemonSet"): DaemonSet,
    ("apps/v1", "Deployment"): Deployment,
    ("apps/v1", "ReplicaSet"): ReplicaSet,
    ("apps/v1", "StatefulSet"): StatefulSet,
    ("autoscaling/v1", "HorizontalPodAutoscaler"): AutoscalerV1,
    ("autoscaling/v2", "HorizontalPodAutoscaler"): Autoscaler,
    ("batch/v1", "CronJob"): CronJob,
    ("batch/v1", "Job"): Job,
    ("policy/v1", "PodDisruptionBudget"): PodDisruptionBudget,
}
