"""Line up and check Dask collections. Imported only when the caller passes one."""
