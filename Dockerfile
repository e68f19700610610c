FROM python:3.13-slim

COPY pyproject.toml README.md pgsched_pytest.py /src/
COPY pgsched /src/pgsched
COPY sql /src/sql
COPY migrations /src/migrations
RUN pip install --no-cache-dir '/src[dashboard]' && useradd --uid 10001 --create-home app

WORKDIR /app
# Put your own application here.
COPY --chown=app examples/shop examples/shop

USER 10001
ENV PYTHONUNBUFFERED=1
CMD ["pgsched", "worker", "examples/shop/app.py"]
