# PyPI's torch carries its own CUDA libraries, so this one image serves CPU and GPU alike.
FROM python:3.15-slim

RUN pip install --no-cache-dir uv
WORKDIR /src
COPY requirements.lock pyproject.toml ./
RUN uv pip install --system --no-cache --compile-bytecode -r pyproject.toml -c requirements.lock
COPY . .
RUN uv pip install --system --no-cache --compile-bytecode --no-deps . \
    && useradd --create-home rumorwatch \
    && install -d -o rumorwatch /home/rumorwatch/.cache

USER rumorwatch
WORKDIR /home/rumorwatch
ENTRYPOINT ["rumorwatch"]
