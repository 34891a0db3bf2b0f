"""Who may do what."""

import re
import socket
import subprocess
import time

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import update

from app import web
from app.api.application import create_app
from jobs_store.tables import credentials
from tests.service.cases import API, PANEL
from tests.service.servers import GENOFILL

PUBLIC = {
    ("GET", "/healthz"),
    ("GET", "/readyz"),
    ("GET", "/openapi.json"),
    ("GET", "/docs"),
    ("GET", "/docs/oauth2-redirect"),
    ("GET", "/static-offline-docs"),
    ("POST", f"{API}/session"),
    ("POST", f"{API}/invitations/check"),
    ("POST", f"{API}/invitations/accept"),
    *(("GET", path) for path in web.PUBLIC_PATHS),
}
PASSWORD = "a long enough password"


@pytest.fixture(scope="module")
def routes(front):
    found = iter_route_contexts(create_app(front.store).routes)
    return {(method, route.path) for route in found for method in set(route.methods or {"GET"}) - {"HEAD"} or {"HEAD"}}


def call(client, method, path, **values):
    values |= {"kind": "summary"}
    url = re.sub(r"{(\w+)}", lambda match: values.get(match[1], "1"), path)
    return client.request(method, url, headers={"Tus-Resumable": "1.0.0", "Upload-Offset": "0"})


@pytest.fixture
def browser(front):
    with httpx.Client(base_url=front.url, trust_env=False) as client:
        yield client


def join(front, browser, name):
    link = front.client("admin").post(f"{API}/admin/users", json={"name": name}).json()["link"]
    return browser.post(f"{API}/invitations/accept", json={"secret": link.partition("#")[2], "password": PASSWORD})


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer gf_wrong", "Basic YTpi"])
def test_every_route_that_is_not_public_needs_a_token(routes, browser, authorization):
    assert routes > PUBLIC
    browser.headers = {"Authorization": authorization} if authorization else {}
    for method, path in routes - PUBLIC:
        reply = call(browser, method, path)
        sent_to_sign_in = reply.is_redirect and reply.headers["location"].startswith("/sign-in")
        assert reply.status_code == 401 or sent_to_sign_in, (method, path)


def test_every_admin_route_refuses_a_member(front, routes):
    guarded = {route for route in routes if route[1].startswith((f"{API}/admin", "/metrics"))}
    assert len(guarded) > 10
    assert {call(front.client(), *route).status_code for route in guarded} == {403}


def test_another_members_job_or_upload_looks_like_none_on_every_route(front, routes, upload):
    job_id = front.submit(upload, user="owner", panel="self")
    created = front.client("owner").post(f"{API}/uploads", headers={"Tus-Resumable": "1.0.0", "Upload-Length": "0"})
    theirs = {"job_id": job_id, "upload_id": created.headers["location"].rpartition("/")[2]}
    owned = {route for route in routes if route[1].startswith(API) and re.search("job_id|upload_id", route[1])}
    assert len(owned) > 10
    other = front.client("other")
    for route in owned:
        reply = call(other, *route, **theirs)
        assert (reply.status_code, reply.text) == (404, call(other, *route).text), route
    for field, value in {"inputs_from": job_id, "uploads": theirs["upload_id"]}.items():
        assert other.post(f"{API}/jobs", data={"panel": "self", field: value}).status_code == 404
    assert other.get(f"{API}/jobs", params={"owner": "owner"}).json()["total"] == 0
    assert front.job(job_id)["state"] == "queued"


@pytest.mark.parametrize(
    ("request_line", "user", "status"),
    [("POST /jobs", None, 401), ("PATCH /uploads/1", None, 401), ("POST /tokens", None, 401),
     ("POST /admin/training", "member", 403), ("POST /jobs", "member", 413), ("POST /session", None, 413)],
)  # fmt: skip
def test_a_refusal_comes_before_any_of_the_body(front, request_line, user, status):
    method, path = request_line.split()
    head = f"{method} {API}{path} HTTP/1.1\r\nHost: x\r\nContent-Length: {10**12}\r\n"
    head += f"Authorization: Bearer {front.token(user)}\r\n" if user else ""
    with socket.create_connection(("127.0.0.1", front.port), timeout=30) as connection:
        connection.sendall(f"{head}\r\n".encode())
        assert connection.recv(12) == f"HTTP/1.1 {status}".encode()


def test_tokens_are_named_hashed_revocable_and_expire(front, browser, user):
    def works(token):
        return browser.get(f"{API}/me", headers={"Authorization": f"Bearer {token['token']}"}).status_code == 200

    mine = front.client(user)
    revoked, expired = (mine.post(f"{API}/tokens", json={"name": name, "days": 1}).json() for name in "ab")
    assert works(revoked)
    assert works(expired)
    assert [token["name"] for token in mine.get(f"{API}/tokens").json()] == ["tests", "a", "b"]
    assert not any(revoked["token"].encode() in path.read_bytes() for path in front.data_dir.glob("genofill.db*"))
    assert front.client("other").delete(f"{API}/tokens/{revoked['id']}").status_code == 404
    assert mine.delete(f"{API}/tokens/{revoked['id']}").status_code == 204
    with front.store.write() as db:
        db.execute(update(credentials).filter_by(id=expired["id"]).values(expires_at=time.time()))
    assert not works(revoked)
    assert not works(expired)


def test_the_token_command_works_while_the_server_runs(front, browser):
    def genofill(*arguments):
        command = [GENOFILL, "token", *arguments, "--data-dir", front.data_dir]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    made = genofill("create", "newcomer")
    assert re.fullmatch(r"\w+\n", made.stdout + made.stderr)
    browser.headers = {"Authorization": f"Bearer {made.stdout.strip()}"}
    assert browser.get(f"{API}/me").json()["role"] == "member"
    genofill("revoke", "newcomer")
    assert browser.get(f"{API}/me").status_code == 401


def test_the_first_link_sets_up_the_admin_once_and_is_no_token(front, browser):
    secret = front.setup_link.removeprefix(f"{front.url}/join#")
    assert browser.get(f"{API}/me", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert browser.post(f"{API}/invitations/check", json={"secret": secret}).json()["role"] == "admin"
    short = browser.post(f"{API}/invitations/accept", json={"secret": secret, "password": "tiny"})
    assert (short.status_code, "tiny" in short.text) == (422, False)
    body = {"secret": secret, "password": PASSWORD}
    assert [browser.post(f"{API}/invitations/accept", json=body).status_code for _ in range(2)] == [200, 404]
    assert browser.get(f"{API}/admin/users").status_code == 200


def test_a_session_needs_its_csrf_token_and_ends_at_sign_out(front, browser, user):
    joined = join(front, browser, user)
    assert "HttpOnly" in joined.headers["set-cookie"]
    assert "SameSite=lax" in joined.headers["set-cookie"]
    cookie = browser.cookies["genofill_session"]
    for headers in ({}, {"X-CSRF-Token": "0" * 64}):
        assert browser.post(f"{API}/tokens", json={"name": "a"}, headers=headers).status_code == 403
    browser.headers["X-CSRF-Token"] = joined.json()["csrf_token"]
    assert browser.post(f"{API}/tokens", json={"name": "a"}).status_code == 201
    assert browser.delete(f"{API}/session").status_code == 204
    assert browser.get(f"{API}/me", headers={"Cookie": f"genofill_session={cookie}"}).status_code == 401

    body = {"name": user, "password": PASSWORD}
    assert browser.post(f"{API}/session", json=body, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    behind_tls = browser.post(f"{API}/session", json=body, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


def test_a_new_password_ends_the_other_sessions(front, browser, user):
    join(front, browser, user)
    older = browser.cookies["genofill_session"]
    signed_in = browser.post(f"{API}/session", json={"name": user, "password": PASSWORD})
    browser.headers["X-CSRF-Token"] = signed_in.json()["csrf_token"]
    for current, status in (("wrong", 403), (PASSWORD, 204)):
        change = {"current_password": current, "new_password": PASSWORD[::-1]}
        assert browser.put(f"{API}/me/password", json=change).status_code == status
    assert browser.get(f"{API}/me").status_code == 200
    assert browser.get(f"{API}/me", headers={"Cookie": f"genofill_session={older}"}).status_code == 401


def test_wrong_passwords_lock_out_the_guesser_alone(front, browser, user):
    def sign_in(password, **headers):
        return browser.post(f"{API}/session", json={"name": user, "password": password}, headers=headers).status_code

    join(front, browser, user)
    assert [sign_in("wrong") for _ in range(5)] + [sign_in(PASSWORD)] == [401] * 5 + [429]
    assert sign_in(PASSWORD, **{"X-Forwarded-For": "127.0.0.2"}) == 200
    entries = front.client("admin").get(f"{API}/admin/audit", params={"user": user}).json()["items"]
    assert [entry["action"] for entry in entries[:6]] == ["session.start"] + ["session.refuse"] * 5


def test_disabling_a_user_ends_their_access_but_the_last_admin_stays(front, user):
    admin, theirs = front.client("admin"), front.client(user)
    for disabled in (True, False):
        assert admin.patch(f"{API}/admin/users/{user}", json={"disabled": disabled}).json()["disabled"] == disabled
        assert theirs.get(f"{API}/me").status_code == 401
    for change in ({"disabled": True}, {"role": "member"}):
        assert admin.patch(f"{API}/admin/users/admin", json=change).status_code == 409
    assert admin.post(f"{API}/admin/users", json={"name": user.upper()}).status_code == 409


def test_a_restricted_panel_is_unknown_to_others(front, case):
    case.install(front)
    insider, outsider, admin = front.client("insider"), front.client("outsider"), front.client("admin")
    admin.put(f"{API}/admin/panels/{PANEL}/access", json={"users": ["insider"]}).raise_for_status()
    assert [len(client.get(f"{API}/panels").json()) for client in (insider, outsider, admin)] == [1, 0, 1]
    assert outsider.get(f"{API}/panels/{PANEL}").status_code == 404
    form = {"files": {"files": ("a", b"calls")}, "data": {"panel": PANEL}}
    assert [client.post(f"{API}/jobs", **form).status_code for client in (insider, outsider)] == [202, 422]
    assert PANEL not in outsider.post(f"{API}/jobs", files=form["files"], data={"panel": "other"}).text
    admin.put(f"{API}/admin/panels/{PANEL}/access", json={"users": None}).raise_for_status()
    assert outsider.post(f"{API}/jobs", **form).status_code == 202


def test_a_reset_revokes_tokens_and_a_change_offers_to(front, browser, user):
    def new_token():
        session = browser.get(f"{API}/me").json()
        browser.headers["X-CSRF-Token"] = session["csrf_token"]
        return {"Authorization": "Bearer " + browser.post(f"{API}/tokens", json={"name": "a"}).json()["token"]}

    def use_link():
        link = front.client("admin").post(f"{API}/admin/users/{user}/invitation").json()["link"]
        browser.post(f"{API}/invitations/accept", json={"secret": link.partition("#")[2], "password": PASSWORD})

    first = front.client(user)
    use_link()
    assert first.get(f"{API}/me").status_code == 200  # a first password is no reset
    use_link()
    assert first.get(f"{API}/me").status_code == 401
    token = new_token()
    for offer, status in (({}, 200), ({"revoke_tokens": True}, 401)):
        change = {"current_password": PASSWORD, "new_password": PASSWORD} | offer
        browser.put(f"{API}/me/password", json=change).raise_for_status()
        assert browser.get(f"{API}/me", headers=token).status_code == status


def test_a_name_works_in_any_case_and_a_disabled_user_gets_no_link(front, browser):
    admin = front.client("admin")
    join(front, browser, "McClintock")
    assert (
        browser.post(f"{API}/session", json={"name": "mcclintock ", "password": PASSWORD}).json()["name"]
        == "McClintock"
    )
    assert admin.put(f"{API}/admin/panels/maize/access", json={"users": ["MCCLINTOCK"]}).json()["users"] == [
        "McClintock"
    ]
    assert admin.patch(f"{API}/admin/users/mcclintock", json={"disabled": True}).json()["disabled"]
    refused = admin.post(f"{API}/admin/users/McClintock/invitation")
    assert (refused.status_code, "disabled" in refused.text) == (409, True)
