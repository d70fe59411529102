"""Other libraries' kernels in the form that the checks take. Each library loads when it is used."""
