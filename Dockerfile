# Any Debian 12 image will do as the base.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/environment.sh scripts/setup scripts/
RUN scripts/setup build && apt-get install -y -qq --no-install-recommends dpkg-dev
COPY . .
RUN cmake --preset release -DEBB_DEVELOPMENT=OFF \
 && cmake --build build/release --parallel "$(nproc)" --target ebb \
 && cmake --install build/release --strip --prefix /staging
# The packages that hold the libraries which this build links.
RUN mkdir debian && touch debian/control \
 && dpkg-shlibdeps -O /staging/bin/ebb > /substitution \
 && sed 's/^shlibs:Depends=//' /substitution > /dependencies

FROM ${BASE}
COPY --from=build /dependencies /tmp/dependencies
RUN apt-get update -qq \
 && apt-get satisfy -y -qq --no-install-recommends ca-certificates "$(cat /tmp/dependencies)" \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /tmp/dependencies
COPY --from=build /staging/bin/ebb /usr/local/bin/ebb
COPY LICENSE /usr/share/doc/ebb/LICENSE
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/ebb"]
CMD ["run", "--listen=0.0.0.0:8080"]
