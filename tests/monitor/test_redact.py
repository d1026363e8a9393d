import pytest

from capthook.redact import HIDDEN, redact, redact_argv

SECRET = "s3cr3tV4lue"
TOKEN = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9aB3dE5gH7"


@pytest.mark.parametrize(
    "template",
    [
        "API_KEY={} make test",
        "export AWS_SECRET_ACCESS_KEY='a {} b'",
        'PGPASSWORD="{}" psql',
        "MYSQL_PWD={} mysql",
        "tool --password {} run",
        "tool --api-key={} run",
        "tool -token '{} more'",
        "sh -c 'GH_TOKEN={} gh pr list'",
        "curl -H 'Authorization: Basic {}' https://example.test",
        'curl -H "X-Api-Key: {}" https://example.test',
        "curl -H 'Cookie: a=1; sid={}' https://example.test",
        "curl -sSu admin:{} https://example.test",
        "curl 'https://example.test/?page=1&access_token={}&q=2'",
        'curl -d \'{{"user": "a", "password": "{}"}}\'',
        'curl -d "{{\\"password\\": \\"{}\\"}}"',
        "psql postgres://app:{}@db/main",
        "redis-cli -u redis://:p@{}@cache",
        "mysql -u root -p{} shop",
        "sshpass -p {} ssh host",
        "docker login -u me -p {} registry",
        "aws configure set aws_secret_access_key {}",
        "java -Ddb.password={} -jar app.jar",
        "docker run --env=TOKEN={} image",
        "password: {}",
        'clientSecret = "{}"',
        "Bearer {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        'TOKEN="{}',
    ],
)
def test_a_secret_is_hidden_and_hiding_twice_changes_nothing(template):
    once = redact(template.format(SECRET))

    assert SECRET not in once and HIDDEN in once
    assert redact(once) == once


@pytest.mark.parametrize(
    "prefix", ["sk-ant-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "npm_", "AIza"]
)
def test_a_token_is_known_by_its_shape(prefix):
    assert redact(f"run {prefix}{TOKEN} now") == f"run {HIDDEN} now"


@pytest.mark.parametrize(
    "text",
    [
        "git commit -m 'Fix the token parser' --author=someone",
        "git checkout 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        "docker login --password-stdin registry",
        "tool --token-file /run/token --max-tokens 100",
        "mkdir -p build && ssh -p 2222 git@host",
        "PATH=/usr/bin PWD=/srv make",
        'TOKEN="$GITHUB_TOKEN" make',
        "pytest tests/test_auth.py::test_password",
        "curl https://example.test:8443/a@b",
        "ls task-runner-configuration-files",
        f"pid 7 (`tool --token {HIDDEN}`) was stopped",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


def test_an_argument_with_spaces_is_hidden_whole():
    argv = ["tool", "--password", "two words", "--token=three more words", "a b"]

    assert redact_argv(argv) == f"tool --password {HIDDEN} --token={HIDDEN} 'a b'"


@pytest.mark.parametrize(
    "unit", ["a", "token", "token=", "key: '", "://a:", "curl ", "eyJ", "sk-", "key=$(", " "]
)
def test_a_long_repetition_ends(unit):
    """A quadratic pattern would outlast the suite's timeout."""
    assert redact("token curl :// " + unit * (200_000 // len(unit))).startswith("token curl")
