"""Searching jobs and the audit log, and the words of refusals. No worker runs here."""

import re
from contextlib import closing

import pytest

from tests.service.cases import API, files_of
from tests.service.servers import Server


@pytest.fixture(scope="module")
def site(deployment, tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("site"), worker=False, **deployment())) as server:
        yield server.start()


def test_jobs_are_found_by_parts_of_words_and_a_leavers_go_at_once(site, upload):
    def found(search):
        return [
            job["name"] for job in site.client("Leaver").get(f"{API}/jobs", params={"search": search}).json()["items"]
        ]

    ids = [site.submit(upload, user="Leaver", panel="self", name=name) for name in ("Herd 1", "herd_2", "100% Ärmel")]
    kept = site.submit(upload, panel="self", name="herd 3")
    assert [found(search) for search in ("HERD", "_2 her", "%", "Ärm", ids[0][:9], "\0", "self herd 3 x")] == [
        *(["herd_2", "Herd 1"], ["herd_2"], ["100% Ärmel"], ["100% Ärmel"], ["Herd 1"], [], [])
    ]
    admin = site.client("admin")
    assert admin.delete(f"{API}/admin/jobs").status_code == 422
    assert admin.delete(f"{API}/admin/jobs", params={"owner": "leaver", "search": "herd"}).json() == {"deleted": 2}
    assert admin.delete(f"{API}/admin/jobs", params={"owner": "leaver"}).json() == {"deleted": 1}
    assert [files_of(site, job_id) for job_id in [*ids, kept]] == [None, None, None, ["input-0"]]


def test_the_audit_log_is_in_sentences_and_is_searched_by_job_and_panel_even_after_a_deletion(site, upload):
    def found(**query):
        return [entry["description"] for entry in admin.get(f"{API}/admin/audit", params=query).json()["items"]]

    admin = site.client("admin")
    job_id = site.submit(upload, user="Rosalind", panel="self", name="Barley {trial}")
    admin.delete(f"{API}/jobs/{job_id}")
    admin.put(f"{API}/admin/panels/wheat/access", json={"users": ["rosalind"]})
    admin.patch(f"{API}/admin/users/rosalind", json={"max_storage_bytes": 2 * 10**9, "disabled": False})
    admin.delete(f"{API}/tokens/{admin.post(f'{API}/tokens', json={'name': 'laptop'}).json()['id']}")
    admin.put(f"{API}/admin/policy", json={"retention_days": 30, "max_running_jobs": 4, "max_storage_bytes": 10**10})
    deleted, submitted = "Deleted the job “Barley {trial}”", "Submitted the job “Barley {trial}”"
    assert found(search="barl") == found(search=job_id[:8]) == found(job_id=job_id) == [deleted, submitted]
    assert found(search="SUBMITTED rosa") == found(user="rosalind") == [submitted]
    assert (
        found(panel="wheat")
        == found(search="shared")
        == found(action="restrict")
        == ["Shared the panel wheat with Rosalind"]
    )
    assert found()[:4] == [
        "Changed the defaults for everyone: jobs kept for 30 days, 4 jobs at once, 10 GB of storage",
        "Revoked the token “laptop”",
        "Made the token “laptop”",
        "Changed the user Rosalind: enabled, 2 GB of storage",
    ]


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("POST /admin/users", {"name": "Ada Byron"}, "`name` starts with a letter or digit"),
        ("POST /admin/users", {"name": "ada", "role": "king"}, "`role` must be 'admin' or 'member'."),
        ("PUT /admin/policy", {"retention_days": 0}, "`retention_days` must be more than 0."),
        ("PUT /admin/panels/p/access", {"users": ["a b"]}, "`users` starts with"),
        ("POST /tokens", {"name": "a\tb", "days": 10**4}, "control character. `days` must be at most 3,650."),
        ("POST /tokens", {"name": ""}, "`name` can't be empty."),
    ],
)
def test_a_refusal_shows_no_pattern_or_path(front, route, body, words):
    method, path = route.split()
    detail = front.client("admin").request(method, API + path, json=body).json()["detail"]
    assert words in detail and not re.search(r"[\[^$]|body", detail)
