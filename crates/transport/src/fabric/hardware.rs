//! Whether this host has a fast network, as far as the kernel tells without any library being loaded.

use std::fs;
use std::path::{Path, PathBuf};

use super::Library;

/// The library that suits this host's RDMA hardware best, if it has any.
pub fn best_library() -> Option<Library> {
    best_library_in(Path::new("/sys/class"))
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn best_library_in(classes: &Path) -> Option<Library> {
    if entries(classes.join("cxi")).next().is_some() {
        return Some(Library::Ofi);
    }
    let is_active = |port: PathBuf| fs::read_to_string(port.join("state")).is_ok_and(|state| state.starts_with("4:"));
    // Soft-RoCE and soft-iWARP have no driver of a device, and are slower than TCP.
    let drivers = entries(classes.join("infiniband"))
        .filter(|card| entries(card.join("ports")).any(is_active))
        .filter_map(|card| fs::read_link(card.join("device/driver")).ok());
    let is_mellanox =
        |driver: &Path| driver.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"mlx"));
    // A Mellanox card beside another kind is most likely for storage.
    drivers.map(|driver| if is_mellanox(&driver) { Library::Ucx } else { Library::Ofi }).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_card_with_an_active_port_counts() {
        let classes = std::env::temp_dir().join(format!("volley-classes-{}", std::process::id()));
        let after_adding = |name: &str, driver: Option<&str>, state: &str| {
            let card = classes.join("infiniband").join(name);
            ["ports/1", "device"].iter().for_each(|folder| fs::create_dir_all(card.join(folder)).unwrap());
            fs::write(card.join("ports/1/state"), state).unwrap();
            if let Some(driver) = driver {
                std::os::unix::fs::symlink(format!("../drivers/{driver}"), card.join("device/driver")).unwrap();
            }
            best_library_in(&classes)
        };
        assert_eq!(best_library_in(&classes), None);
        assert_eq!(after_adding("rxe0", None, "4: ACTIVE\n"), None);
        assert_eq!(after_adding("mlx5_0", Some("mlx5_core"), "1: DOWN\n"), None);
        assert_eq!(after_adding("mlx5_1", Some("mlx5_core"), "4: ACTIVE\n"), Some(Library::Ucx));
        assert_eq!(after_adding("hfi1_0", Some("hfi1"), "4: ACTIVE\n"), Some(Library::Ofi));
        fs::remove_dir_all(classes).unwrap();
    }
}
