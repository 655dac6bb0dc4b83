services_directory: /srv
service_directory: "{{ services_directory }}/{{ inventory_hostname }}"
