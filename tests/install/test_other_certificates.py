"""Certificates that come from outside podfit, as a mounted Secret."""

import base64
from datetime import timedelta

import pytest
from cryptography import x509

from tests.harness.chart import render
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.install.traffic import STRICT, served_namespace, stream_until
from webhook.tls.issue import KeyPair, new_authority, signed_by

WEEK = timedelta(days=7)
AUTHORITY = new_authority(WEEK)


def issue():
    return signed_by(AUTHORITY, ["podfit-own.podfit-own.svc"], WEEK)


def secret_data(pair):
    parts = zip(("tls.crt", "tls.key"), pair, strict=True)
    return {"data": {key: base64.b64encode(part).decode() for key, part in parts}}


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    tls = {"mode": "secret", "secretName": "own", "caBundle": AUTHORITY.certificate.decode()}
    values = STRICT | {"tls": tls, "port": 19443, "adminPort": 19080}
    directory = tmp_path_factory.mktemp("release")
    with Release(plane, directory, values, name="podfit-own", program="helm3") as release:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}}
        plane.kube.create(secret | secret_data(issue()), release.namespace)
        release.start()
        yield release
    plane.kube.delete(f"/api/v1/namespaces/{release.namespace}")


def test_a_bad_pair_is_passed_over_and_the_next_good_one_served_with_no_review_lost(release):
    def mount(pair):
        release.kube.patch(f"/api/v1/namespaces/{release.namespace}/secrets/own", secret_data(pair))
        replica.container.sync_volumes()

    (replica,) = release.replicas
    namespace, old, new = served_namespace(release.kube), replica.served(), issue()

    mount(KeyPair(new.certificate, issue().key))
    stream_until(release, namespace, lambda: replica.metric("podfit_certificate_current") == 0)
    assert replica.served() == old
    assert "the key is not the certificate's" in [line.get("cause") for line in replica.logs()]

    mount(new)
    stream_until(release, namespace, lambda: replica.served() != old)
    assert replica.served() == x509.load_pem_x509_certificate(new.certificate)
    eventually(lambda: replica.metric("podfit_certificate_current") == 1)


@pytest.mark.parametrize("tls", [{"mode": "secret", "secretName": "own"}, {"mode": "cert-manager"}])
def test_podfit_then_has_no_right_to_write_or_to_read_secrets(tls):
    rules = [rule for each in render({"tls": tls}).values() for rule in each.get("rules", ())]

    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert not any("secrets" in rule["resources"] for rule in rules)


def test_cert_manager_is_asked_for_what_the_pods_mount_and_the_api_server_checks():
    objects = render({"tls": {"mode": "cert-manager"}}, release="sizer", namespace="ops")

    configuration = objects["MutatingWebhookConfiguration", "sizer-podfit"]
    source = configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    client = configuration["webhooks"][0]["clientConfig"]
    leaf = objects["Certificate", source.removeprefix("ops/")]["spec"]
    volumes = objects["Deployment", "sizer-podfit"]["spec"]["template"]["spec"]["volumes"]
    authority = objects["Certificate", "sizer-podfit-ca"]["spec"]
    assert "caBundle" not in client
    assert leaf["dnsNames"] == ["{name}.{namespace}.svc".format(**client["service"])]
    assert {"name": "tls", "secret": {"secretName": leaf["secretName"]}} in volumes
    issuer = objects["Issuer", leaf["issuerRef"]["name"]]["spec"]
    assert issuer == {"ca": {"secretName": authority["secretName"]}}
    assert objects["Issuer", authority["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}


def test_an_issuer_of_ones_own_replaces_the_charts():
    issuer = {"kind": "ClusterIssuer", "name": "internal"}

    objects = render({"tls": {"mode": "cert-manager", "issuerRef": issuer}})

    (made,) = (each for each in objects.values() if each["apiVersion"] == "cert-manager.io/v1")
    assert made["spec"]["issuerRef"] == issuer
