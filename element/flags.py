def shows_vessels(scene, mask): return True
def reasons_to_check(scene, canvas, mask): return ()
