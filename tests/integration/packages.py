"""The Debian package and FetchContent. They take minutes, so pytest runs them only by name."""

from test_install import compile_a_function, count_words_outside

from harness import BUILD, ROOT, need, run


def test_the_debian_package_has_dependencies_that_apt_can_meet_and_runs_word_count(tmp_path):
    run(need("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, timeout=900)
    [package] = tmp_path.glob("relight_*.deb")
    run(need("apt-get"), "install", "--simulate", package)
    run(need("dpkg-deb"), "--extract", package, tmp_path / "root")
    count_words_outside(tmp_path, f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr")
    compile_a_function(tmp_path / "root/usr/bin/relight")


def test_a_project_fetches_the_last_commit_and_runs_word_count(tmp_path):
    count_words_outside(tmp_path, f"-DRELIGHT_GIT=file://{ROOT}")
