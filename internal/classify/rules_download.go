package classify

import (
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
)

var (
	// networkFaults are how Go, curl, Python, Java and Node word a connection that failed.
	networkFaults = anyOf("i/o timeout|handshake timeout|connection refused|connection reset|connection timed out|network is unreachable|no route to host",
		"client.timeout exceeded|timeout awaiting response|unexpected eof|\": eof|: broken pipe|operation timed out|read timed out|connect timed out",
		"connection aborted|econnreset|etimedout|econnrefused|socket hang up|stream error: |server sent goaway|client connection lost",
		"use of closed network connection|failed to connect to|couldn't connect to|could not connect to|tls: bad record mac|while waiting for connection",
		"empty reply from server|operation too slow|timeout was reached|network timed out|closed by remote host|remotedisconnected",
		"esockettimedout|max retries exceeded with url|network error (|ssl_error_syscall|bytes of body are still expected")
	serverFaults = anyOf("500 internal server|502 bad gateway|503 service|504 gateway|bad gateway|gateway time|service unavailable|429 too many",
		"returned error: 50|returned error: 429|http error 50|http error 429|status code 50|status code: 50|http status: 50|status: 50|error 50",
		"http 500|http 502|http 503|http 504|500 server error|502 server error|503 server error|504 server error|response 502|response 503")
	dnsFaults = anyOf("no such host|server misbehaving|temporary failure in name resolution|could not resolve host|name or service not known",
		"temporary failure resolving|unable to resolve host|eai_again|unknownhostexception|unknown host: |couldn't resolve host|:53: read udp|could not resolve '")
	transferFaults = slices.Concat(networkFaults, serverFaults, dnsFaults)

	// ownServers are addresses at which the code under test, not a download site, listens.
	ownServers = anyOf("//localhost|//127.0.0.1|//[::1]|tcp 127.0.0.1|tcp [::1]|to localhost|to 127.0.0.1|webhook",
		"'localhost'|'127.0.0.1'|//example.com|//www.example.com|lookup example.com|.invalid|\"invalid.|lookup invalid.|nonexistent|non-existent")
	pullTests = anyOf("registry|image pull|pull image|pull an image|pull from|pulling")
	pullWords = anyOf("pull|/v2/|registry|resolve source metadata|resolve reference|docker://|pushing|push image|blob|manifest|quay.io|docker.io|gcr.io")
)

var downloadRules = []*Rule{
	{
		ID: "registry-throttled", Label: ci.InfraError, Confidence: ci.High, Stalls: true,
		Doc:      "An image registry rate-limited a pull or a push.",
		Literals: anyOf("toomanyrequests|pull rate limit|429 too many requests|pull qps exceeded"),
		With:     slices.Concat(pullWords, anyOf("toomanyrequests: ")),
		About:    pullTests,
		Summary:  "The registry throttled the transfer[ of {image}]: {quote}.",
		Action:   "Retest later. To stop it recurring, pull with credentials or through a mirror.",
	},
	{
		ID: "clone-failed", Label: ci.InfraError, Confidence: ci.High, In: fromTool, MayTimeOut: true,
		Doc: "git could not reach its server, or the transfer broke.",
		Literals: anyOf("fatal: unable to access|remote end hung up|fatal: early eof|error: rpc failed|fetch-pack: unexpected disconnect|gnutls_handshake() failed",
			"remote: internal server error|fatal: unable to connect to|ssh_exchange_identification|expected flush after ref listing|remote: aborting due to",
			"invalid index-pack output|fatal: unable to look up"),
		Unless:  anyOf("error: 403|error: 404|error: 401|permission denied"),
		Summary: "git could not fetch[ from {host}]: {quote}.",
		Action:  "Retest, and check the git host's status page if it recurs.",
	},
	{
		ID: "clone-refused", Label: ci.InfraError, Confidence: ci.Low, In: fromTool,
		Doc: "git was refused a repository or a commit. A force push or a wrong reference in the change does the same.",
		Literals: anyOf("couldn't find remote ref|not our ref|reference is not a tree|not something we can merge|could not read username|could not read from remote",
			"error cloning remote repo|error fetching remote repo|fatal: unable to access|fatal: authentication failed|fetchsourcefailed|:cloning_source"),
		Summary: "git could not get the source: {quote}.",
		Action:  "Retest if the branch was pushed to meanwhile; otherwise check the reference and the job's credentials.",
		Missing: "Whether the reference exists, and whether other jobs can clone.",
	},
	{
		ID: "package-mirror", Label: ci.InfraError, Confidence: ci.High, In: fromTool, MayTimeOut: true,
		Doc: "A mirror of apt, dnf, apk, npm or Maven was unreachable or out of step.",
		Literals: anyOf("no more mirrors to try|all mirrors were tried|failed to synchronize cache for repo|failed to download metadata for repo",
			"could not retrieve mirrorlist|cannot retrieve metalink|cannot retrieve repository metadata|configured repositories failed",
			"cannot find a valid baseurl|cannot download repomd|hash sum mismatch|mirror sync in progress|e: failed to fetch http|unable to fetch some archives",
			"temporary error (try again later)|npm err! network|npm error network|could not transfer artifact|trouble with your network connection",
			"condahttperror|could not get lock /var/lib/|keyserver receive failed|keyserver timed out"),
		Unless:  anyOf("404 not found|status code: 404|file:///"),
		Summary: "A package mirror[ at {host}] failed: {quote}.",
		Action:  "Retest. If it recurs, switch or cache the mirror.",
	},
	{
		ID: "build-cache-failed", Label: ci.InfraError, Confidence: ci.High, In: fromTool, MayTimeOut: true,
		Doc: "Bazel's remote cache or executor lost data or did not answer.",
		Literals: anyOf("failed to fetch blobs because|errors during bulk transfer|exec failed due to ioexception|error initializing remotemodule",
			"failed to query remote execution capabilities|connecttimeoutexception: connection timed out"),
		Summary: "Bazel's remote cache failed: {quote}.",
		Action:  "Retest. If it recurs, tell the cache's owners.",
	},
	{
		ID: "registry-unreachable", Label: ci.InfraError, Confidence: ci.High, MayTimeOut: true, Stalls: true,
		Doc:      "An image registry did not answer, or failed on its own side.",
		Literals: slices.Concat(transferFaults, anyOf("deadline exceeded")),
		With: anyOf("pull image|pulling image|pulling from|docker pull|podman pull|image pull|errimagepull|container registry|docker registry|resolve source metadata",
			`/v2/"|/v2/\"|/v2/: |/v2/auth|/v2/token|/v1/_ping|/manifests/|/blobs/|pull and unpack|pull command|failed to copy: |unexpected http status`,
			"resolve reference|docker://|error pushing|failed to push|push image|reading blob|writing blob|copying blob|reading manifest|oauth token|anonymous token|daemon: received unexpected http"),
		// A registry inside the cluster under test is part of what is tested.
		Unless:  slices.Concat(ownServers, anyOf(":5000/e2e-|:5000/extended-test|:5000/v2/e2e-")),
		About:   pullTests,
		Summary: "The image registry[ at {host}] did not serve the job: {quote}.",
		Action:  "Retest, and check the registry's status page if it recurs.",
	},
	{
		ID: "transfer-damaged", Label: ci.InfraError, Confidence: ci.Medium, In: fromTool,
		Doc:      "A layer of an image arrived cut off, or with another digest than the registry gave for it.",
		Literals: anyOf("layer verification failed|unexpected commit digest|unexpected commit size|short read: expected|digest did not match, expected"),
		About:    pullTests,
		Summary:  "An image arrived damaged: {quote}.",
		Action:   "Retest. If it recurs, clear that image from the mirror or cache in between.",
	},
	{
		ID: "download-failed", Label: ci.InfraError, Confidence: ci.High, MayTimeOut: true, WeakIn: fromTest,
		Doc:      "A module, a package or a file could not be downloaded, because its server did not answer or failed.",
		Literals: slices.Concat(transferFaults, anyOf("deadline exceeded|signed by unknown authority|api rate limit exceeded|rate limit for github|secondary rate limit|curl: (18)|curl: (28)|curl: (35)|curl: (52)|curl: (56)|curl: (92)|unable to establish ssl")),
		Pattern: lazily(`(?:^|[ "])go(?: get)?: |go-get=1|verifying |/@v/|/sumdb/|download|(?:api|secondary) rate limit|limit for github|httpsconnectionpool|urlopen error|connecting to \S+ \(|helm repo|chart repository|` +
			`(?:https?://|host:? |connect to )(?:[\w-]+\.)*(?:github|githubusercontent|googleapis|dl\.google|googlesource|golang|k8s|pypi|pythonhosted|npmjs|yarnpkg|maven|apache|` +
			`debian|ubuntu|fedoraproject|centos|alpinelinux|hashicorp|helm|gopkg|crates|rubygems|bazel|mirror\.openshift)\.(?:com|org|io|sh|in|build)\b`),
		With:     anyOf("https://|http://|curl: |connecting to|httpsconnectionpool|urlopen error|rate limit|go: |download"),
		SureWith: anyOf("download|rate limit|/releases|.yaml|.tar.gz|.tgz|/@v/|helm|clusterctl"),
		About:    outboundTests,
		Unless:   slices.Concat(ownServers, anyOf(":6443|/api/v1/|/apis/|.svc|//10.|//172.|//192.168.")),
		Summary:  "A download[ from {host}] failed: {quote}.",
		Action:   "Retest. If it recurs, cache or vendor what the job downloads.",
		Missing:  "Whether the test is meant to reach that server.",
	},
	imageUnavailable,
	{
		ID: "download-missing", Label: ci.InfraError, Confidence: ci.Low, In: fromTool,
		Doc: "A server says that a file or package is not there. It may have been removed, or the change may name it wrongly.",
		Literals: anyOf("404 not found|404: not found|returned error: 404|returned error: 403|410 gone|no urls matched|unable to locate package|no match for argument",
			"does not have a release file|gzip: stdin: not in gzip|gzip: stdin: unexpected end|no_pubkey"),
		Unless:  ownServers,
		Summary: "Something that the job downloads is not there: {quote}.",
		Action:  "Check whether the change names it, or it was removed upstream.",
		Missing: "Whether the job fails so without the change.",
	},
}

var imageUnavailable = &Rule{
	ID: "image-unavailable", Label: ci.InfraError, Confidence: ci.Low, Stalls: true,
	Doc: "An image could not be pulled, and nothing shows the registry at fault. The change may name an image that does not exist.",
	Literals: anyOf("imagepullbackoff|errimagepull|failed to pull image|back-off pulling image|manifest unknown|pull access denied|failing to pull image",
		"unauthorized: authentication required|unauthorized: access to the requested|requested access to the resource is denied|error pulling image",
		"failed to resolve source metadata|not found: manifest|pull command failed|failed to resolve reference"),
	Summary: "An image could not be pulled: {quote}.",
	Action:  "Check that the image exists and that the job may pull it.",
	Missing: "The registry's own error, and whether the change touched the image's name or tag.",
}
