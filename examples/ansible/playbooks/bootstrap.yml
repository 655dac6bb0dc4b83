- name: Prepare any service's container
  hosts: all
  gather_facts: false
  tasks:
    - name: Create the service's directory
      ansible.builtin.file:
        path: "{{ service_directory }}"
        state: directory
        mode: "0755"
