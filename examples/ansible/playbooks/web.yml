- name: Configure the web service
  hosts: web
  gather_facts: false
  tasks:
    - name: Publish the start page
      ansible.builtin.copy:
        dest: "{{ service_directory }}/index.html"
        content: "<h1>{{ inventory_hostname }} at {{ ansible_host }}</h1>\n"
        mode: "0644"
