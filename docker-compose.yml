# docs/deployment.md explains both set-ups.

x-fitserve: &fitserve
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 60s

x-keys: &keys
  FITSERVE_ADMIN_KEYS: ${FITSERVE_ADMIN_KEYS:-}
  FITSERVE_PREDICT_KEYS: ${FITSERVE_PREDICT_KEYS:-}

x-storage: &storage
  FITSERVE_DATABASE_URL: postgresql://fitserve@postgres/fitserve
  PGPASSWORD: ${CLUSTER_PASSWORD:-}
  FITSERVE_STORE_URL: s3://fitserve
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: fitserve
  AWS_SECRET_ACCESS_KEY: ${CLUSTER_PASSWORD:-}

x-in-cluster: &in-cluster
  <<: *fitserve
  profiles: [cluster]
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  fitserve:
    <<: *fitserve
    ports: ["127.0.0.1:8000:8000"]
    environment: *keys
    volumes: ["data:/data"]

  api:
    <<: *in-cluster
    ports: ["127.0.0.1:8001:8000"]
    environment:
      <<: [*keys, *storage]
      FITSERVE_RUN_JOBS: "false"
    volumes: ["scratch:/data"]

  worker:
    <<: *in-cluster
    command: [worker]
    environment: *storage
    healthcheck: {disable: true}
    deploy: {replicas: 2}
    volumes: ["scratch:/data"]

  # There is no default password: without CLUSTER_PASSWORD this refuses to start, and so do the rest.
  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitserve
      POSTGRES_PASSWORD: ${CLUSTER_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fitserve]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    command: [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: fitserve
      AWS_SECRET_ACCESS_KEY: ${CLUSTER_PASSWORD:-}
    healthcheck:  # which also makes the bucket
      test: >-
        wget -qO /dev/null http://s3:8888/buckets/fitserve/ ||
        { echo s3.bucket.create -name fitserve | weed shell -master=s3:9333; false; }
      interval: 5s
      retries: 30
    volumes: ["s3:/data"]

volumes:
  data:
  scratch:
  postgres:
  s3:
