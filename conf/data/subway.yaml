# Stands for subway_entrance and subway_exit, whichever --data holds.
