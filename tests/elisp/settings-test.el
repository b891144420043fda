;;; settings-test.el --- The settings that the kernel gets -*- lexical-binding: t; no-byte-compile: t -*-

;;; Code:

(require 'ert)
(require 'org-agenda)
(require 'org-agent-settings)
(require 'org-capture)
(require 'org-refile)

(defvar denote-directory)
(defvar org-crypt-tag-matcher)
(defvar org-roam-directory)
(defvar settings-test-file "by-variable.org")

(defmacro settings-test-with-tree (&rest body)
  "Run BODY with an Org directory in a new folder, which `root' names."
  (declare (indent 0))
  `(let* ((root (file-name-as-directory (file-truename (make-temp-file "settings" t))))
          (org-directory (concat root "org"))
          (org-agent-home (concat root "home"))
          (inhibit-interaction t))
     (make-directory org-directory)
     (unwind-protect (progn ,@body) (delete-directory root t))))

(defun settings-test-get (key)
  "Return the setting KEY as it arrives through JSON."
  (plist-get (org-agent-decode (org-agent-encode (org-agent-settings))) key))

(ert-deftest settings-name-agenda-files-without-visiting-them ()
  (settings-test-with-tree
    (dolist (name '("org/a.org" "org/.#a.org" "org/b.txt")) (write-region "" nil (concat root name)))
    (let ((org-agenda-files (list org-directory "missing.org" "s.org.gpg" (concat root "far.org"))))
      (should (equal (settings-test-get :agenda_files)
                     (list "a.org" "missing.org" (concat root "far.org"))))
      (should (equal (settings-test-get :files) (list (concat root "far.org"))))
      (should-not (seq-some #'buffer-file-name (buffer-list))))))

(ert-deftest settings-read-a-file-that-lists-agenda-files ()
  (settings-test-with-tree
    (let ((org-agenda-files (concat root "list")))
      (should-not (settings-test-get :agenda_files))
      (write-region "a.org\n  b c.org \n" nil org-agenda-files)
      (should (equal (settings-test-get :agenda_files) '("a.org" "b c.org"))))))

(ert-deftest settings-leave-remote-files-alone ()
  (settings-test-with-tree
    (let* ((touched nil)
           (file-name-handler-alist
            `(("\\`/far:" . ,(lambda (operation &rest _)
                               (if (eq operation 'file-remote-p) "/far:" (push operation touched))))))
           (org-agenda-files '("/far:a.org" "a.org"))
           (org-default-notes-file "/far:in.org")
           (org-roam-directory "/far:roam")
           (org-refile-targets '(("/far:b.org" :level . 1)))
           (json (org-agent-encode (org-agent-settings))))
      (should-not (string-match-p "/far:" json))
      (should-not touched)
      (let ((org-directory "/far:org"))
        (should-error (org-agent-settings) :type 'user-error)))))

(ert-deftest settings-resolve-refile-and-capture-targets ()
  (settings-test-with-tree
    (let ((org-agenda-files '("a.org"))
          (org-default-notes-file "in.org")
          (org-capture-templates
           `(("g" "Group")
             ("a" "A" entry (file+headline ,(concat root "far.org") "H") "")
             ("b" "B" entry (file settings-test-file) "")
             ("c" "C" entry (file (lambda () (throw 'called t))) "")
             ("d" "D" entry (clock) "")))
          (org-refile-targets
           '((org-agenda-files :maxlevel . 2) (nil :level 1) (settings-test-file :tag . "p")
             ((lambda () '("f.org")) :todo . "TODO") ((lambda () (read-string "?")) :level . 1)
             ("x.org" :level . "broken"))))
      (should (equal (settings-test-get :refile_targets)
                     `((("a.org") "maxlevel" 2)
                       (("in.org" ,(concat root "far.org") "by-variable.org") "level" 1)
                       (("by-variable.org") "tag" "p") (("f.org") "todo" "TODO") (nil "level" 1))))
      (should (equal (settings-test-get :notes_file) "in.org")))))

(ert-deftest settings-name-only-the-folders-outside ()
  (settings-test-with-tree
    (let ((org-roam-directory (concat root "org/roam"))
          (denote-directory (list (concat root "one") (concat root "two"))))
      (should (equal (settings-test-get :roam_directory) (concat root "org/roam/")))
      (should (equal (settings-test-get :directories)
                     (list (concat root "one/") (concat root "two/")))))))

(ert-deftest settings-are-not-those-of-the-current-file ()
  (settings-test-with-tree
    (with-temp-buffer
      (insert "#+STARTUP: odd\n#+PRIORITIES: 1 9 5\n")
      (org-mode)
      (should-not (settings-test-get :odd_levels))
      (should (equal (settings-test-get :priorities) '(?A ?C ?B))))))

(ert-deftest settings-carry-stuck-projects-only-when-changed ()
  (settings-test-with-tree
    (should-not (settings-test-get :stuck_projects))
    (let ((org-stuck-projects '("+project" ("NEXT") nil "")))
      (should (equal (settings-test-get :stuck_projects) org-stuck-projects)))))

(ert-deftest settings-carry-the-tags-that-org-crypt-looks-for ()
  (settings-test-with-tree
    (let ((org-crypt-tag-matcher "secret-open|vault"))
      (should (equal (settings-test-get :crypt_tags) '("crypt" "secret" "vault"))))))

;;; settings-test.el ends here
