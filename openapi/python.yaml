project_name_override: fitserve-client
package_name_override: fitserve_client
literal_enums: true
# The generator takes a body of bytes only under this type. The real one is still what is sent.
content_type_overrides:
  text/csv: application/octet-stream
  application/vnd.apache.arrow.stream: application/octet-stream
