FROM python:3.11-slim
RUN --mount=target=/source,rw pip install --no-cache-dir "/source[server,video,postgres]"
RUN useradd --uid 10001 --create-home fewpad && install -d -o fewpad -m 700 /data
USER 10001
ENV FEWPAD_REGISTRY=/data/registry FEWPAD_CACHE=/data/cache
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fewpad"]
CMD ["serve", "--host", "0.0.0.0"]
