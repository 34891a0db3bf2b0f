"""An imputation job, from files to files. `steps` is the way in."""
