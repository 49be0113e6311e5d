"""What `reviewrank worker` runs. It imports neither Polars nor LightGBM, so that forking it for each run is safe."""

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from reviewrank_dagster.core.environment import get_environment

broker_url = get_environment().broker_url
assert broker_url, "`reviewrank worker` checks REVIEWRANK_BROKER_URL"
app = make_app(dict.fromkeys(("broker", "backend"), broker_url.get_secret_value()))
create_execute_job_task(app)
