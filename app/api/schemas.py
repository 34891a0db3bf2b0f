"""What the API takes and gives. Times are UTC, and sizes are bytes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from jobs_store.vocabulary import TOKEN_DAYS, USER_NAME_PATTERN, JobKind, JobState, Role

Item = TypeVar("Item")
PRINTABLE = r"^[^\x00-\x1f\x7f]*$"

UserName = Annotated[str, Field(pattern=USER_NAME_PATTERN, examples=["alice"])]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=PRINTABLE)]
Password = Annotated[str, Field(min_length=10, max_length=200, pattern=PRINTABLE)]
JobQuota = Annotated[int, Field(ge=0, le=10_000)]
StorageQuota = Annotated[int, Field(ge=0, le=2**53)]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(Reply):
    detail: str = Field(examples=["There is no such job."])


class Page(Reply, Generic[Item]):
    items: list[Item]
    total: int
    page: int
    per_page: int

    @classmethod
    def of(cls, found: tuple[Sequence[Any], int], page: int, per_page: int) -> Self:
        return cls(items=list(found[0]), total=found[1], page=page, per_page=per_page)


class Status(Reply):
    status: Literal["ok", "unavailable"]
    checks: dict[str, bool] = Field({}, examples=[{"database": True, "disk": True, "workers": True}])


class Upload(Reply):
    name: str = Field(examples=["array.vcf.gz"])
    size: int


class JobInput(Upload):
    role: Literal["genotypes", "map"]


class OpenUpload(Upload):
    id: str
    arrived: int = Field(description="How many bytes are here. They count against your quota.")
    expires_at: datetime


class Answer(Reply):
    label: str = Field(examples=["0, 1 and 2 count an allele"])
    options: dict[str, Any] = Field(description="Send these to the job's /rerun.", examples=[{"table_coding": "0,1,2"}])


class Question(Reply):
    text: str
    choices: list[Answer]


class Rerun(Body):
    options: dict[str, Any] = Field({}, description="Only what changes. null goes back to the default.")


class Deleted(Reply):
    deleted: int


class ResultFile(Reply):
    name: str = Field(examples=["imputed.vcf.gz"])
    size: int
    sha256: str


class Job(Reply):
    id: str = Field(examples=["6f1c0a9e3b5d4c27"])
    name: str = Field(examples=["array.vcf.gz"])
    kind: JobKind
    owner: str = Field(examples=["alice"])
    state: JobState
    stage: str = Field(examples=["impute"])
    progress: float = Field(description="From 0 to 1.", examples=[0.4])
    seconds_left: float | None = Field(description="An estimate, once a running job has made enough progress.")
    queue_position: int | None = Field(description="1 starts next. Only a queued job that no quota holds has a place.")
    held_by_quota: bool = Field(description="It is queued, and its owner runs as many jobs as they may.")
    error: str | None = Field(description="What went wrong, where, and what to do.")
    question: Question | None = Field(description="If it failed because its files can be read in several ways.")
    share_with: str | None = Field(description="Who gets a training's panel once it succeeds.")
    options: dict[str, Any] = Field(examples=[{"panel": "example", "architecture": "auto"}])
    inputs: list[JobInput]
    files: list[ResultFile] = Field(description="A failed job may still offer its quality checks.")
    stored_bytes: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None = Field(description="When it will be deleted, if an admin has set a period.")


class LogLine(Reply):
    id: int
    at: datetime
    message: str = Field(examples=["Read 202 samples at 2,173 sites."])


class Metric(Reply):
    label: str
    values: dict[str, Any]


class Panel(Reply):
    name: str = Field(examples=["example"])
    species: str | None = Field(examples=["human"])
    build: str | None = Field(examples=["GRCh37"])
    samples: int
    sites: int
    chromosomes: list[str]
    architectures: list[str]
    restricted: bool = Field(description="Not everyone may use it.")


class PanelModel(Reply):
    id: str
    architecture: str = Field(examples=["mosaic"])
    region: str = Field(examples=["20:1000000-2000000"])
    chromosome: str
    start: int
    end: int
    missing_rate_bin: str = Field(examples=["0.9-0.97"])
    mse: float | None = Field(description="On held-out samples; lower is better.")
    baseline_mse: float | None = Field(description="That of allele frequencies alone.")
    retired: bool


class PanelDetail(Panel):
    models: list[PanelModel] = Field(description="One page of them.")
    total_models: int


class PanelAccess(Body):
    users: Sequence[UserName] | None = Field(description="Who may use it besides the admins. null means everyone.")


class PanelStatus(Reply):
    name: str
    state: Literal["ready", "training", "unfinished", "damaged"] = Field(description="Only a ready one is offered.")
    problem: str | None = Field(description="What is damaged.")
    users: Sequence[str] | None = Field(description="Who may use it besides the admins. null means everyone.")
    training_job: str | None = Field(description="The id of its latest training.")


class User(Reply):
    name: str = Field(examples=["alice"])
    role: Role
    disabled: bool
    has_password: bool
    max_running_jobs: int
    max_storage_bytes: int
    stored_bytes: int
    created_at: datetime


class Me(User):
    csrf_token: str | None = Field(description="With a session cookie, send this as X-CSRF-Token on every change.")


class SignIn(Body):
    name: Label
    password: Label


class PasswordChange(Body):
    current_password: Label
    new_password: Password
    revoke_tokens: bool = Field(False, description="Do this if someone else may have known the password.")


class InvitationSecret(Body):
    secret: Label = Field(description="What follows the # in the link.")


class InvitationAcceptance(InvitationSecret):
    password: Password


class Invitee(Reply):
    name: str
    role: Role
    has_password: bool = Field(description="If so, the link resets it, and that revokes their tokens.")


class Invitation(Invitee):
    link: str = Field(description="Works once. Whoever opens it sets this user's password.")
    expires_at: datetime


class NewUser(Body):
    name: UserName
    role: Role = Role.MEMBER


class UserChange(Body):
    """Only the fields that are sent change. A quota of null goes back to the server's default."""

    role: Role = Role.MEMBER
    disabled: bool = False
    max_running_jobs: JobQuota | None = None
    max_storage_bytes: StorageQuota | None = None


class NewToken(Body):
    name: Label = Field(examples=["laptop"])
    days: int = Field(TOKEN_DAYS, ge=1, le=3650, description="How long it works.")


class Token(Reply):
    id: int
    name: str
    created_at: datetime
    expires_at: datetime
    last_used_at: datetime | None


class IssuedToken(Token):
    token: str = Field(description="Shown only now.")


class Policy(Body):
    model_config = ConfigDict(from_attributes=True)

    retention_days: float | None = Field(gt=0, le=36_500, description="Delete jobs this long after they end.")
    max_running_jobs: JobQuota = Field(description="For each user who has no quota of their own.")
    max_storage_bytes: StorageQuota


class Worker(Reply):
    name: str
    device: str = Field(examples=["CPU"])
    queues: list[str] = Field(examples=[["cpu"]])
    threads: int
    job_id: str | None = Field(description="The job that it works on.")
    started_at: datetime
    seen_at: datetime


class AuditEntry(Reply):
    at: datetime
    user: str | None
    action: str = Field(examples=["job.download"])
    target: str
    description: str = Field(examples=["Downloaded imputed.vcf.gz of the job “array.vcf.gz”"])
    job_id: str | None
    panel: str | None
    address: str | None
