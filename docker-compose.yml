services:
  fitserve:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      FITSERVE_ADMIN_KEYS: ${FITSERVE_ADMIN_KEYS:?set it to a key, such as the output of openssl rand -hex 24}
    volumes:
      - data:/data

volumes:
  data:
