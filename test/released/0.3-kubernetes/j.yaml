tasks:
  - { name: ended, image: debian, command: 'echo ending with 3; exit 3' }
  - { name: sent, image: debian, command: sleep 20 }
