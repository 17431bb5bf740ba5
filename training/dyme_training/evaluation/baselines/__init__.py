"""The methods that are trained before they are evaluated: ESD, UCE, SPM and dyme's adapters."""
