_target_: bustle.data.adapters.folder.Folder
