# Any image that holds your program and its MPI library, plus one file.
ARG BASE=my-mpi-image
ARG MUSTER=muster
FROM $MUSTER AS muster
FROM $BASE
COPY --from=muster /muster /usr/local/bin/muster
ENTRYPOINT ["muster"]
