#!/usr/bin/env bash
# Builds an archive of server, lab and the lab's recorded page for each platform into dist/, with checksums.
#
#   [PLATFORMS="linux/amd64 ..."] scripts/dist.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: $0 VERSION}
rm -rf dist
export CGO_ENABLED=0
# One recording serves every platform. Its flags are the archive's, so that the two builds share their work.
go run -trimpath ./cmd/lab export dist/lab-page >/dev/null
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	name=shelflife-$version-${platform/\//-}
	mkdir -p "dist/$name"
	GOOS=${platform%/*} GOARCH=${platform#*/} \
		go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/...
	cp -R LICENSE README.md CHANGELOG.md docs deploy dist/lab-page "dist/$name"
	tar -czf "dist/$name.tar.gz" -C dist "$name"
	rm -r "dist/$name"
	echo "dist/$name.tar.gz"
done

cd dist
rm -r lab-page
openssl dgst -sha256 -r -- *.tar.gz >SHA256SUMS
